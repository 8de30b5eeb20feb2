import { account } from '../state/account.ts';
import { useStore } from '../state/store.ts';
import { ConnectionsButton } from './connections.tsx';
import { Icon } from './icon.tsx';

/** Where the sidebar leads, beside the conversations. */
export const Places = () => (
  <div class="places">
    <ConnectionsButton />
    {useStore(account).me?.admin && (
      <a class="chip" href="console">
        <Icon name="chart" /> Console
      </a>
    )}
    <a class="chip" href="docs" target="_blank" rel="noopener">
      <Icon name="book" /> API reference
    </a>
  </div>
);
