import type { Authority } from './credentials.ts';

/** Where an authorisation server needs what the standard does not ask for, and others may refuse. */
interface Quirks {
  signInParams?: Record<string, string>;
  avoidsConsentPrompt?: boolean;
  refreshesWithScope?: boolean;
}

/** Without both, it gives no refresh token. */
const GOOGLE: Quirks = { signInParams: { access_type: 'offline', prompt: 'consent' } };

/** Many tenants let only an admin consent. A refresh without a scope may give a token that the server refuses. */
const ENTRA: Quirks = { avoidsConsentPrompt: true, refreshesWithScope: true };

export function quirksOf({ metadata }: Authority): Quirks {
  if (metadata?.authorization_endpoint.startsWith('https://accounts.google.com/')) return GOOGLE;
  return /^https:\/\/(login\.microsoftonline\.(com|us)|[\w-]+\.ciamlogin\.com)\//.test(metadata?.issuer ?? '')
    ? ENTRA
    : {};
}
