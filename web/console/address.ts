import { clearProblem } from '../state/server.ts';
import { Store } from '../state/store.ts';

// All that picks what is on screen is in the address, as in `#runs?status=failed`, so that it can be sent on.

export type Query = Record<string, string | undefined>;

function read(): { screen: string; query: Query } {
  const { pathname, searchParams } = new URL(`console:${location.hash.slice(1).replace(/^\/+/, '')}`);
  return { screen: pathname || 'overview', query: Object.fromEntries([...searchParams].filter(([, value]) => value)) };
}

export const address = new Store(read());

addEventListener('hashchange', () => {
  clearProblem();
  address.set(read());
});

export function linkTo(screen: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#${screen}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

/** This screen with some of its query changed. A cursor belongs to the old query, so it goes. */
export const linkWith = (change: Query): string =>
  linkTo(address.value.screen, { ...address.value.query, cursor: undefined, ...change });
