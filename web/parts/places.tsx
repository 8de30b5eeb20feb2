import { ConnectionsButton } from './connections.tsx';
import { Icon } from './icon.tsx';

/** Where the sidebar leads, beside the conversations. */
export const Places = () => (
  <div class="places">
    <ConnectionsButton />
    <a class="chip" href="docs" target="_blank" rel="noopener">
      <Icon name="book" /> API reference
    </a>
  </div>
);
