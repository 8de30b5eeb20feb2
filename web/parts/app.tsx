import { useEffect, useState } from 'preact/hooks';
import { conversations } from '../state/conversations.ts';
import { attach } from '../state/draft.ts';
import { start } from '../state/navigation.ts';
import { access } from '../state/server.ts';
import { useSelected, useStore } from '../state/store.ts';
import { thread } from '../state/thread.ts';
import { ApprovalsButton } from './approvals.tsx';
import { Banners } from './banners.tsx';
import { IconButton } from './buttons.tsx';
import { Composer } from './composer.tsx';
import { KeyDialog } from './key-dialog.tsx';
import { Pickers } from './pickers.tsx';
import { Sidebar } from './sidebar.tsx';
import { Transcript } from './transcript.tsx';

export function App() {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const { isAsking } = useStore(access);
  const id = useSelected(thread, (value) => value.id);
  const listed = useStore(conversations).list.find((each) => each.id === id);
  const loaded = useSelected(thread, ({ conversation }) => conversation);
  const title = (listed ?? loaded)?.title;
  useEffect(() => {
    document.title = title ? `${title} · Stepstream` : 'Stepstream';
  }, [title]);

  const allowDrop = (event: DragEvent) => event.dataTransfer?.types.includes('Files') && event.preventDefault();
  const drop = (event: DragEvent) => {
    allowDrop(event);
    attach(event.dataTransfer?.files ?? []);
  };
  return (
    <div class="app">
      <Sidebar currentId={id} isOpen={isMenuOpen} onClose={() => setMenuOpen(false)} />
      <main onDragOver={allowDrop} onDrop={drop} inert={isMenuOpen}>
        <header class="bar">
          <IconButton class="narrow-only" icon="menu" label="Conversations" onClick={() => setMenuOpen(true)} />
          <h1 class="unseen">{title || 'New chat'}</h1>
          <Pickers />
          <ApprovalsButton />
        </header>
        <Transcript key={id} />
        <div class="dock">
          <Banners />
          <Composer />
        </div>
      </main>
      {isAsking && <KeyDialog onSignedIn={start} />}
    </div>
  );
}
