import { createPortal } from 'preact/compat';
import { useEffect, useState } from 'preact/hooks';
import type { Connection } from '../../client/index.ts';
import { Link, safeUrl } from '../markdown/outside.tsx';
import { account } from '../state/account.ts';
import { useAction } from '../state/action.ts';
import { connections, disconnect, loadConnections } from '../state/connections.ts';
import { usePolling } from '../state/polling.ts';
import { client, lendKey } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { Failure } from './buttons.tsx';
import { Dialog } from './forms.tsx';
import { Icon } from './icon.tsx';

/** A sign-in ends in another tab. */
const POLL_MS = 2000;

/** There only if the server has something to sign in to. */
export function ConnectionsButton() {
  const { me } = useStore(account);
  const { list, problem } = useStore(connections);
  const [isOpen, setOpen] = useState(false);
  useEffect(() => void (me && loadConnections()), [me]);
  usePolling(loadConnections, isOpen ? POLL_MS : undefined);
  if (!list?.length && !problem) return null;
  return (
    <>
      <button type="button" class="chip" onClick={() => setOpen(true)}>
        <Icon name="plug" /> Connections
      </button>
      {/* Outside the sidebar, which a narrow screen hides. */}
      {isOpen &&
        createPortal(
          <Dialog title="Connections" onClose={() => setOpen(false)}>
            <p class="quiet">Tools use these services in your name. Disconnecting deletes the access that you gave.</p>
            {problem && (
              <p class="banner bad" role="alert">
                {problem}
              </p>
            )}
            {list?.map((each) => (
              <Entry key={each.name} {...each} />
            ))}
          </Dialog>,
          document.body,
        )}
    </>
  );
}

function Entry({ name, connected, scope, problem }: Connection) {
  const [address, setAddress] = useState<URL>();
  const action = useAction('inline');
  useEffect(() => setAddress(undefined), [connected]);
  useEffect(() => address && lendKey(), [address]);
  async function connect() {
    const url = safeUrl((await client.connections.begin(name)).url);
    if (!url) throw new Error(`The address for signing in to ${name} is not a web page's.`);
    setAddress(url);
    open(url, '_blank', 'noopener,noreferrer');
  }
  return (
    <section class="stack connection" aria-label={name}>
      <div class="row spread">
        <p>
          <strong>{name}</strong>
          <small class="quiet" role="status">
            {connected ? `Connected${scope ? `: ${scope}` : ''}` : `Not connected. ${problem ?? ''}`}
          </small>
        </p>
        <button
          class={connected ? '' : 'primary'}
          aria-label={`${connected ? 'Disconnect' : 'Connect'} ${name}`}
          {...action.button(connected ? () => disconnect(name) : connect)}
        >
          {connected ? 'Disconnect' : 'Connect'}
        </button>
      </div>
      {address && (
        <p class="quiet">
          Finish signing in on the other tab. If none has opened, <Link href={address.href}>open {address.host}</Link>.
        </p>
      )}
      <Failure of={action} />
    </section>
  );
}
