import { createClient, type Me } from '../../client/index.ts';
import { baseUrl, client, explain, setKey } from './server.ts';
import { keep, own, recall } from './storage.ts';
import { Store } from './store.ts';

// A browser has one user at a time, whose name stands in `localStorage`. A page serves one user for as long as it
// lives: for another it is loaded afresh, so that nothing of the last one's can be left in memory.

export const account = new Store<{ me?: Me }>({});

/** Asks the server who is signed in. With a host's cookie, that can change at any time. */
export async function identify(): Promise<void> {
  await adopt(await client.me());
}

/** Throws if the server refuses the key, and the last one then stays. */
export async function signIn(key: string, isRemembered: boolean): Promise<void> {
  const me = await createClient({ baseUrl, apiKey: key })
    .me()
    .catch((error) => Promise.reject(new Error(explain(error, key))));
  setKey(key, isRemembered);
  await adopt(me);
}

/** In every tab. */
export function signOut(): void {
  own.forget('localStorage');
  setKey('', false);
  keep('localStorage', 'owner', undefined);
  startOver();
}

async function adopt(me: Me): Promise<void> {
  keep('sessionStorage', 'owner', me.owner);
  keep('localStorage', 'owner', me.owner);
  if (account.value.me && account.value.me.owner !== me.owner) return startOver();
  own.owner = me.owner;
  account.set({ me });
}

/** It never resolves, since nothing more may be done for the last user. */
function startOver(): Promise<never> {
  own.forget('sessionStorage');
  own.owner = undefined;
  location.replace(location.pathname);
  return new Promise(() => {});
}

// A page that comes back from the browser's history has missed the `storage` events of its absence.
for (const event of ['storage', 'pageshow'])
  addEventListener(event, () => {
    if (own.owner === undefined || own.owner === recall('localStorage', 'owner')) return;
    keep('sessionStorage', 'key', undefined);
    startOver();
  });
