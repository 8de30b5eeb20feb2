import { useEffect, useState } from 'preact/hooks';
import { account, signOut } from '../state/account.ts';
import { access, client } from '../state/server.ts';
import { useSelected, useStore } from '../state/store.ts';
import { isBusy, thread } from '../state/thread.ts';
import { IconAction, IconButton } from './buttons.tsx';
import { ThemeButton } from './theme.tsx';

/** Who is signed in. */
export function Account() {
  const { me } = useStore(account);
  const { key } = useStore(access);
  return (
    <footer class="account row">
      <div class="who" title={me?.roles.length ? `Roles: ${me.roles.join(', ')}` : undefined}>
        <span class="unseen">{me && 'Signed in as '}</span>
        <strong dir="auto">{me?.owner ?? 'Not signed in'}</strong>
        {me && <DailyUsage />}
      </div>
      <ThemeButton />
      <IconButton icon="key" label="Set the key" onClick={() => access.set({ isAsking: true })} />
      {/* A host's cookie is the host's to end. */}
      {key && <IconAction icon="leave" label="Sign out" does={signOut} />}
    </footer>
  );
}

function DailyUsage() {
  const [text, setText] = useState('');
  const busy = useSelected(thread, isBusy);
  useEffect(() => {
    if (busy) return;
    client.usage().then(
      ({ tokens_used: used, limits: { tokens_per_day: limit } }) =>
        setText(`${used.toLocaleString()}${limit ? ` of ${limit.toLocaleString()}` : ''} tokens today`),
      // Whatever is wrong is said by the requests that matter.
      () => setText(''),
    );
  }, [busy]);
  return <small>{text}</small>;
}
