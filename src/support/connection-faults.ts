import { causeOf } from './errors.ts';

const UNTRUSTED = /^(UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT(_LOCALLY)?)|(DEPTH_ZERO_)?SELF_SIGNED_CERT.*)$/;

/**
 * Says what an operator has to mend, where a company's network kept a request from being sent at all.
 * It names no address, so a caller may read it.
 */
export function connectionFault(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const { code = '' }: NodeJS.ErrnoException = error;
  // undici tells the status only in words.
  const status = /^Proxy response \((\d+)\)/.exec(error.message)?.[1];
  if (status === '407') return "the proxy answered 407: check the user name and password in the proxy's address";
  if (status) return `the proxy answered ${status}: it must allow CONNECT there, or NO_PROXY must list the host`;
  if (code === 'UND_ERR_PRX_CONN') return 'the proxy hung up';
  if (UNTRUSTED.test(code)) return `${code}: to trust a private certificate, start Node with NODE_EXTRA_CA_CERTS`;
  return connectionFault(error.cause);
}

/** Why a request failed. */
export const requestFault = (error: unknown): string => connectionFault(error) ?? causeOf(error);
