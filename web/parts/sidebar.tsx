import { useEffect, useRef, useState } from 'preact/hooks';
import type { Conversation } from '../../client/index.ts';
import { conversations, deleteConversation, loadConversations, renameConversation } from '../state/conversations.ts';
import { addressOf, newConversation } from '../state/navigation.ts';
import { access, report } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { DailyUsage, ThemeButton } from './account.tsx';
import { IconButton } from './buttons.tsx';
import { Dialog, focus, submitting } from './forms.tsx';
import { Icon } from './icon.tsx';
import { Places } from './places.tsx';

export function Sidebar({ currentId, isOpen, onClose }: { currentId?: string; isOpen: boolean; onClose(): void }) {
  const { list, cursor } = useStore(conversations);
  const first = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isOpen) first.current?.focus();
  }, [isOpen]);
  const startAfresh = () => {
    newConversation();
    onClose();
  };
  return (
    <>
      {isOpen && <button type="button" class="scrim" aria-label="Close the menu" onClick={onClose} />}
      <nav
        class={isOpen ? 'sidebar open' : 'sidebar'}
        aria-label="Conversations"
        onKeyDown={({ key }) => key === 'Escape' && onClose()}
      >
        <div class="brand">
          <img src="assets/icon.svg" alt="" /> Stepstream
        </div>
        <button ref={first} type="button" class="new-chat" onClick={startAfresh}>
          <Icon name="plus" /> New chat
        </button>
        <ul>
          {list.map((each) => (
            <Entry key={each.id} conversation={each} isCurrent={each.id === currentId} onOpen={onClose} />
          ))}
          {cursor && (
            <li>
              <button type="button" class="chip" onClick={() => loadConversations(cursor).catch(report)}>
                Show older
              </button>
            </li>
          )}
        </ul>
        <Places />
        <footer class="row">
          <DailyUsage />
          <IconButton icon="key" label="Set the key" onClick={() => access.set({ isAsking: true })} />
          <ThemeButton />
        </footer>
      </nav>
    </>
  );
}

function Entry(props: { conversation: Conversation; isCurrent: boolean; onOpen(): void }) {
  const { id, title } = props.conversation;
  const [action, setAction] = useState<'rename' | 'delete'>();
  const [newTitle, setNewTitle] = useState(title);
  const name = title || 'Untitled';
  const close = () => setAction(undefined);
  const rename = () => renameConversation(id, newTitle.trim()).catch(report).finally(close);
  const remove = () => {
    if (props.isCurrent) newConversation();
    deleteConversation(id).catch(report).finally(close);
  };
  return (
    <li>
      <a href={addressOf(id)} aria-current={props.isCurrent ? 'page' : undefined} title={name} onClick={props.onOpen}>
        {name}
      </a>
      <IconButton icon="edit" label={`Rename ${name}`} onClick={() => setAction('rename')} />
      <IconButton icon="trash" label={`Delete ${name}`} onClick={() => setAction('delete')} />
      {action === 'rename' && (
        <Dialog title="Rename the conversation" onClose={close}>
          <form class="row" onSubmit={submitting(rename)}>
            <input
              ref={focus}
              aria-label="Title"
              required
              maxLength={500}
              value={newTitle}
              onInput={(event) => setNewTitle(event.currentTarget.value)}
            />
            <button type="submit" class="primary">
              Save
            </button>
          </form>
        </Dialog>
      )}
      {action === 'delete' && (
        <Dialog title="Delete the conversation?" onClose={close}>
          <p>“{name}” and all its branches will be gone for good.</p>
          <div class="row end">
            <button type="button" class="danger" onClick={remove}>
              Delete
            </button>
          </div>
        </Dialog>
      )}
    </li>
  );
}
