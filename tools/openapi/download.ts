import type { Dispatcher } from 'undici';
import { messageOf } from '../../src/support/errors.ts';
import { abortAfter } from '../../src/support/timers.ts';
import { configuredHeaders } from '../http/endpoint.ts';
import { textOf } from '../http/read-body.ts';
import { statusLine } from '../http/result.ts';
import { send } from '../http/send.ts';
import type { OpenApiConfig } from './config.ts';
import { type Download, nameOf } from './documents.ts';

const MAX_SPEC_BYTES = 50_000_000;
const MAX_DOWNLOADS = 1000;
const DOWNLOAD_TIMEOUT_MS = 30_000;

/** Fetches the documents of one try at loading a spec. */
export function downloader({ baseUrl, headers }: OpenApiConfig, dispatcher: Dispatcher, closed: AbortSignal): Download {
  let bytesLeft = MAX_SPEC_BYTES;
  let downloadsLeft = MAX_DOWNLOADS;
  // The headers are for the API, and its spec may be kept anywhere. A function may have none to give without an owner.
  const headersTo = async (url: URL) =>
    baseUrl && new URL(baseUrl).origin === url.origin ? configuredHeaders(headers, {}).catch(() => ({})) : {};

  return async (address) => {
    const signal = AbortSignal.any([closed, abortAfter(DOWNLOAD_TIMEOUT_MS)]);
    try {
      if (downloadsLeft-- === 0) throw new Error(`The spec has more than ${MAX_DOWNLOADS} files.`);
      const { url, status, body } = await send(
        { method: 'GET', url: address, headers: await headersTo(address) },
        { dispatcher, signal, maxBytes: bytesLeft, mayLeaveOrigin: true },
      );
      if (status >= 300) throw new Error(statusLine(status));
      if (body.truncated) throw new Error(`The spec has more than ${MAX_SPEC_BYTES} bytes.`);
      bytesLeft -= body.bytes.length;
      // Servers give specs all sorts of types.
      const text = await textOf({ ...body, mediaType: 'text/plain' });
      if (text === undefined) throw new Error('It is not text.');
      return { url, text };
    } catch (error) {
      throw new Error(`${nameOf(address)} cannot be read: ${messageOf(error)}`);
    }
  };
}
