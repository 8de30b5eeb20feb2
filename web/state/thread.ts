import type { Conversation, Message } from '../../client/index.ts';
import { Store } from './store.ts';
import type { Turn } from './turn.ts';

/** A run that the server will start when those before it have ended. */
export interface Queued {
  runId: string;
  input: Message[];
}

export interface Thread {
  /** Absent until a new conversation's first message has been taken. */
  id: string | undefined;
  /** As it was when the turns were last known to be up to date. */
  conversation: Conversation | undefined;
  /** The branch on screen. A new message names the end of it as its parent, whatever else the server has. */
  turns: Turn[];
  queued: Queued[];
  isLoading: boolean;
  /** A request is on its way, and the server has not yet taken it. */
  isSending: boolean;
  isReconnecting: boolean;
  /** Why the page has stopped keeping up with the server. */
  breakdown: string | undefined;
  /** This new chat stands in for a conversation that has turned out to be gone. */
  wasDeleted: boolean;
}

export const EMPTY: Thread = {
  id: undefined,
  conversation: undefined,
  turns: [],
  queued: [],
  isLoading: false,
  isSending: false,
  isReconnecting: false,
  breakdown: undefined,
  wasDeleted: false,
};

/** The conversation on screen. However fast the deltas come, it is drawn once a frame. */
export const thread = new Store(EMPTY, (draw) => requestAnimationFrame(draw));

export const isAnswering = ({ turns, queued }: Thread): boolean =>
  queued.length > 0 || (turns.at(-1)?.phase ?? 'ended') !== 'ended';

export const isBusy = (value: Thread): boolean => value.isSending || isAnswering(value);

export const turnWith = (id: string): Turn | undefined => thread.value.turns.findLast(({ runId }) => runId === id);

export function updateTurn(runId: string, change: Partial<Turn>): void {
  const { turns } = thread.value;
  const at = turns.findLastIndex((turn) => turn.runId === runId);
  const turn = turns[at];
  if (turn) thread.set({ turns: turns.with(at, { ...turn, ...change }) });
}
