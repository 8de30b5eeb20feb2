import { useState } from 'preact/hooks';
import { signIn } from '../state/account.ts';
import { useAction } from '../state/action.ts';
import { access } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { Dialog, focus } from './forms.tsx';

export function KeyDialog({ onSignedIn }: { onSignedIn(): void }) {
  const stored = useStore(access);
  const [key, type] = useState(stored.key);
  const [isRemembered, setRemembered] = useState(stored.isRemembered);
  const action = useAction('inline');
  const refusal = action.failure ?? (action.isBusy ? '' : stored.refusal);
  return (
    <Dialog title="Your key" onClose={() => access.set({ isAsking: false })}>
      <form class="stack" {...action.form(() => signIn(key.trim(), isRemembered).then(onSignedIn))}>
        {refusal && (
          <p class="banner bad" role="alert">
            {refusal}
          </p>
        )}
        <label class="stack">
          API key or token
          <input
            ref={focus}
            type="password"
            autocomplete="off"
            pattern="\s*[!-~]*\s*"
            title="A key has only ASCII letters, digits and punctuation."
            value={key}
            onInput={(event) => type(event.currentTarget.value)}
          />
        </label>
        <p class="quiet">
          One of this server's <code>API_KEYS</code>, or a JWT; not a model provider's key. A server without auth needs
          none.
        </p>
        <div class="row spread">
          <label class="row">
            <input type="checkbox" checked={isRemembered} onInput={() => setRemembered(!isRemembered)} />
            Remember on this device
          </label>
          <button class="primary" {...action.submit}>
            Save
          </button>
        </div>
      </form>
    </Dialog>
  );
}
