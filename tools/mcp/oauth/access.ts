import { messageOf } from '../../../src/support/errors.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { expand, type Target } from '../target.ts';
import { readOAuth } from './config.ts';
import type { Credentials } from './credentials.ts';
import { OAuth } from './oauth.ts';
import { OwnerGrants } from './owner-grants.ts';
import { ServerCredentials } from './server-credentials.ts';
import { SignIns } from './sign-ins.ts';

/** How Stepstream is let in by one server, beyond the headers of its entry. */
export interface Access {
  /** For the connection that has no owner. */
  credentials?: Credentials;
  /** Set where each owner has tokens of their own. */
  owners?: { grants: OwnerGrants; signIns: SignIns };
  /** What the operator should do about a 401, where there is no OAuth. */
  advice?: string;
  close(): Promise<void>;
}

const NO_TOKENS: Credentials = { current: async () => undefined, renew: async () => undefined };

const NO_OAUTH =
  'Its entry in mcpServers needs a valid Authorization header, or "oauth": {} to have each user sign in.';

/** An `oauth` that cannot be used does not stop the start: it may have been pasted from another host's config. */
export function accessTo(name: string, target: Target, block: unknown, environment: ToolEnvironment): Access {
  const without = (advice?: string) => ({ advice, close: async () => {} });
  if (target.transport === 'stdio') return without();
  const warn = (message: string) => environment.logger.warn(`mcpServers.${name}.oauth: ${message}`);
  try {
    const settings = readOAuth(block, environment.env, (text) => expand(text, environment), warn);
    if (!settings) return without(NO_OAUTH);
    const oauth = new OAuth(name, target.url, settings, environment);
    const close = () => oauth.close();
    if (!settings.sealer) return { credentials: new ServerCredentials(oauth), close };
    const grants = new OwnerGrants(oauth, settings.sealer);
    return {
      credentials: NO_TOKENS,
      owners: { grants, signIns: new SignIns(oauth, grants, environment.logger) },
      close,
    };
  } catch (error) {
    const why = messageOf(error).replace(/\.$/, '');
    warn(`it is not used: ${why}`);
    return without(`Its oauth is not used: ${why}.`);
  }
}

/** What to add to the reason for a failure. */
export const adviceOn = (reason: string, { advice }: Access): string =>
  advice && /^(The MCP server [^:]*: )?HTTP 401:/.test(reason) ? ` ${advice}` : '';
