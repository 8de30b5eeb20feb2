import { Fragment } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { ConversationListing } from '../../client/index.ts';
import { useAction } from '../state/action.ts';
import { conversations, deleteConversation, renameConversation, search, showOlder } from '../state/conversations.ts';
import { addressOf, newConversation } from '../state/navigation.ts';
import { periodOf } from '../state/periods.ts';
import { report } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { Account } from './account.tsx';
import { ActionButton, Failure, IconButton } from './buttons.tsx';
import { Dialog, focus } from './forms.tsx';
import { Icon } from './icon.tsx';
import { Places } from './places.tsx';

const TYPING_PAUSE_MS = 200;

export function Sidebar({ currentId, isOpen, onClose }: { currentId?: string; isOpen: boolean; onClose(): void }) {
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
        <SearchField />
        <List currentId={currentId} onOpen={onClose} />
        <Places />
        <Account />
      </nav>
    </>
  );
}

function SearchField() {
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const find = (words: string) => search(words).catch((error) => report(error, () => find(words)));
  return (
    <input
      type="search"
      aria-label="Search conversations"
      placeholder="Search"
      dir="auto"
      maxLength={500}
      onInput={({ currentTarget: { value } }) => {
        clearTimeout(timer.current);
        timer.current = setTimeout(find, TYPING_PAUSE_MS, value);
      }}
    />
  );
}

function List({ currentId, onOpen }: { currentId?: string; onOpen(): void }) {
  const { list, cursor, query } = useStore(conversations);
  const now = new Date();
  const periods = list.map(({ updated_at }) => periodOf(new Date(updated_at), now));
  return (
    <ul class="conversations">
      {list.map((each, at) => (
        <Fragment key={each.id}>
          {periods[at] !== periods[at - 1] && (
            <li class="period">
              <h2>{periods[at]}</h2>
            </li>
          )}
          <Entry conversation={each} isCurrent={each.id === currentId} onOpen={onOpen} />
        </Fragment>
      ))}
      {query && list.length === 0 && (
        <li class="period">
          <p role="status">{cursor ? 'No recent conversation matches.' : 'No conversation matches.'}</p>
        </li>
      )}
      {cursor && (
        <li>
          <ActionButton class="chip" does={showOlder}>
            Show older
          </ActionButton>
        </li>
      )}
    </ul>
  );
}

function Entry(props: { conversation: ConversationListing; isCurrent: boolean; onOpen(): void }) {
  const { id, title, match, updated_at } = props.conversation;
  const [dialog, setDialog] = useState<'rename' | 'delete'>();
  const name = title || 'Untitled';
  const close = () => setDialog(undefined);
  return (
    <li class="entry">
      <a
        href={addressOf(id, match?.message_id)}
        aria-current={props.isCurrent ? 'page' : undefined}
        title={`${name}\n${new Date(updated_at).toLocaleString()}`}
        onClick={props.onOpen}
      >
        <span dir="auto">{name}</span>
        {match && match.excerpt !== title && (
          <small class="excerpt" dir="auto">
            {match.excerpt}
          </small>
        )}
      </a>
      <IconButton icon="edit" label={`Rename ${name}`} onClick={() => setDialog('rename')} />
      <IconButton icon="trash" label={`Delete ${name}`} onClick={() => setDialog('delete')} />
      {dialog === 'rename' && <Rename id={id} title={title} onClose={close} />}
      {dialog === 'delete' && <Delete id={id} name={name} isCurrent={props.isCurrent} onClose={close} />}
    </li>
  );
}

function Rename({ id, title, onClose }: { id: string; title: string; onClose(): void }) {
  const [typed, type] = useState(title);
  const action = useAction('inline');
  return (
    <Dialog title="Rename the conversation" onClose={onClose}>
      <form class="row" {...action.form(() => renameConversation(id, typed).then(onClose))}>
        <input
          ref={focus}
          aria-label="Title"
          dir="auto"
          maxLength={500}
          value={typed}
          onInput={(event) => type(event.currentTarget.value)}
        />
        <button class="primary" {...action.submit}>
          Save
        </button>
      </form>
      <Failure of={action} />
    </Dialog>
  );
}

function Delete({ id, name, isCurrent, onClose }: { id: string; name: string; isCurrent: boolean; onClose(): void }) {
  const action = useAction('inline');
  const remove = () => {
    // First, or the page would meet the end of its own run as news.
    if (isCurrent) newConversation();
    return deleteConversation(id);
  };
  return (
    <Dialog title="Delete the conversation?" onClose={onClose}>
      <p>
        “<bdi>{name}</bdi>” and all its branches will be gone for good.
      </p>
      <Failure of={action} />
      <div class="row end">
        <button class="danger" {...action.button(remove)}>
          Delete
        </button>
      </div>
    </Dialog>
  );
}
