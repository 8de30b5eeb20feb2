import { createClient, StepstreamError } from '../../client/index.ts';
import { keep, keyOf, recall } from './storage.ts';
import { Store } from './store.ts';

/** The page's own folder, so that it works under a proxy's path prefix. */
export const baseUrl = new URL('.', location.href).href;

const rememberedKey = recall<string>('localStorage', 'key');

// This tab may have been closed or asleep when its user signed out.
const tabsOwner = recall('sessionStorage', 'owner');
if (tabsOwner !== undefined && tabsOwner !== recall('localStorage', 'owner')) keep('sessionStorage', 'key', undefined);

export const access = new Store({
  key: rememberedKey ?? recall<string>('sessionStorage', 'key') ?? '',
  isRemembered: Boolean(rememberedKey),
  isAsking: false,
  refusal: '',
});

export const client = createClient({ baseUrl, apiKey: () => access.value.key });

export function setKey(key: string, isRemembered: boolean): void {
  keep('sessionStorage', 'key', key);
  keep('localStorage', 'key', isRemembered ? key : undefined);
  access.set({ key, isRemembered, isAsking: false, refusal: '' });
}

/** A sign-in ends in another tab, which needs the key and cannot read this tab's storage. Returns the way to stop. */
export function lendKey(): () => void {
  const otherTabs = new BroadcastChannel(keyOf('key'));
  otherTabs.onmessage = ({ data }) => data === null && otherTabs.postMessage(access.value.key);
  return () => otherTabs.close();
}

export const problem = new Store<{ text: string; retry?: () => void }>({ text: '' });

export const clearProblem = () => problem.set({ text: '', retry: undefined });

/** Any other 401 comes from the sign-in of the site that the page is part of. */
const needsKey = ({ code, details }: StepstreamError) => code === 'unauthorized' && !('sign_in' in details);

export function explain(error: unknown, key = access.value.key): string {
  if (!(error instanceof StepstreamError)) return error instanceof Error ? error.message : String(error);
  if (needsKey(error)) return key ? 'The server refused this key.' : 'This server needs a key.';
  if (error.status === 401) return 'You are not signed in. Sign in to this site, and try again.';
  if (error.code === 'connection_lost') return 'The server cannot be reached. Check that it is running.';
  if (error.code === 'conversation_busy') return 'This conversation is busy with another answer.';
  return error.message;
}

export function report(error: unknown, retry?: () => void): void {
  problem.set({ text: explain(error), retry });
  askForKeyAfter(error);
}

export function askForKeyAfter(error: unknown): void {
  if (error instanceof StepstreamError && needsKey(error)) access.set({ isAsking: true, refusal: explain(error) });
}
