import { useState } from 'preact/hooks';
import { start } from '../state/navigation.ts';
import { access, setKey } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { Dialog, focus, submitting } from './forms.tsx';

export function KeyDialog() {
  const stored = useStore(access);
  const [key, type] = useState(stored.key);
  const [isRemembered, setRemembered] = useState(stored.isRemembered);
  const save = () => {
    setKey(key.trim(), isRemembered);
    start();
  };
  return (
    <Dialog title="Your key" onClose={() => access.set({ isAsking: false })}>
      <form class="stack" onSubmit={submitting(save)}>
        {stored.refusal && <p class="banner bad">{stored.refusal}</p>}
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
          <button type="submit" class="primary">
            Save
          </button>
        </div>
      </form>
    </Dialog>
  );
}
