import type { Run } from '../../client/index.ts';
import { account, identify } from './account.ts';
import { withVersions } from './branch.ts';
import { loadCatalog } from './choices.ts';
import { refreshConversations } from './conversations.ts';
import { LiveRun } from './live-run.ts';
import { type BranchTarget, isGone, readBranch, readOutline } from './reading.ts';
import { askForKeyAfter, clearProblem, client, explain, report } from './server.ts';
import { own } from './storage.ts';
import { EMPTY, thread } from './thread.ts';
import { type Turn, unreadIn } from './turn.ts';

/** The stay in one conversation. What arrives after it has been left is dropped, and so is a read that a later one has overtaken. */
export const visit: { left: AbortController; reads: number; live?: LiveRun } = {
  left: new AbortController(),
  reads: 0,
};

/** With a message, the address opens the branch that has it. */
export const addressOf = (id: string, messageId?: string): string =>
  `#${new URLSearchParams({ c: id, ...(messageId && { m: messageId }) })}`;

// The tab remembers each conversation's branch by its last run, so a draft finds the branch that it was written for.
thread.watch(
  ({ turns }) => turns.at(-1)?.runId,
  () => {
    const { id, turns } = thread.value;
    if (turns.length > 0) own.keep('sessionStorage', `branch:${id}`, turns.at(-1)?.runId);
  },
);

/** Reads all that the page shows, and leaves on screen what is still true. */
export async function start(): Promise<void> {
  clearProblem();
  try {
    await identify();
    await Promise.all([loadCatalog(), refreshConversations(), catchUp()]);
  } catch (error) {
    if (!account.value.me && thread.value.id) breakDown(error);
    else report(error, start);
  }
}

/** For a user who comes back to the tab. A failure is left for their next action to meet. */
export async function lookAgain(): Promise<void> {
  if (!account.value.me) return;
  try {
    await identify();
    await Promise.all([refreshConversations(), checkForChanges()]);
  } catch {}
}

export function openFromAddress(): void {
  enter(new URLSearchParams(location.hash.slice(1)).get('c') || undefined);
  if (account.value.me) catchUp();
}

export function newConversation(): void {
  if (location.hash) history.pushState(null, '', location.pathname);
  enter(undefined);
}

/** The old branch stays on screen meanwhile, so that the reader keeps their place. */
export async function showBranch(messageId: string): Promise<void> {
  thread.set({ isLoading: true });
  await read({ messageId });
}

export const showNewestBranch = (): Promise<void> => read({});

/** Reads the branch on screen again, with whatever has been added to it. */
export async function catchUp(): Promise<void> {
  const { id, turns } = thread.value;
  const messageId = new URLSearchParams(location.hash.slice(1)).get('m') || undefined;
  if (id && messageId) history.replaceState(null, '', addressOf(id));
  const runId = turns.at(-1)?.runId ?? own.recall<string>('sessionStorage', `branch:${id}`);
  await read(messageId ? { messageId } : { runId }).catch(breakDown);
}

export function follow(runId: string, run: Run = client.follow(runId)): void {
  visit.live?.leave();
  visit.live = new LiveRun(runId, run, {
    onEnd() {
      visit.live = undefined;
      // Without it only the arrows are missing, and the next look brings them.
      afterRun().catch((error) => (isGone(error) ? catchUp() : undefined));
    },
    onBreak(error) {
      stopFollowing();
      if (isGone(error)) catchUp();
      else breakDown(error);
    },
  });
}

function stopFollowing(): void {
  visit.live?.leave();
  visit.live = undefined;
}

function enter(id: string | undefined, wasDeleted = false): void {
  visit.left.abort();
  stopFollowing();
  visit.left = new AbortController();
  visit.reads++;
  clearProblem();
  thread.set({ ...EMPTY, id, wasDeleted, isLoading: id !== undefined });
}

function breakDown(error: unknown): void {
  thread.set({ isLoading: false, isReconnecting: false, breakdown: explain(error) });
  askForKeyAfter(error);
}

async function read(target: BranchTarget): Promise<void> {
  const { id, turns: shown } = thread.value;
  if (!id) return;
  const mine = ++visit.reads;
  try {
    const { turns, ...rest } = await readBranch(id, target);
    if (mine !== visit.reads) return;
    thread.set({ ...rest, turns: turns.map(withWhatWasSeen), isLoading: false, breakdown: undefined });
  } catch (error) {
    const isDeleted = isGone(error) && (await client.conversations.get(id).then(() => false, isGone));
    if (mine !== visit.reads) return;
    // The message may have been deleted since, and a run that only summarised has left none.
    if (isGone(error) && !isDeleted && (target.messageId || target.runId)) return read({});
    thread.set({ isLoading: false });
    if (!isDeleted) throw error;
    history.replaceState(null, '', location.pathname);
    enter(undefined, true);
    report(shown.length > 0 ? 'That conversation has been deleted. This is a new chat.' : error);
    return refreshConversations().catch(() => {});
  }
  const last = thread.value.turns.at(-1);
  if (!last || last.phase === 'ended') stopFollowing();
  else if (last.runId !== visit.live?.runId) follow(last.runId);
}

/** A stream is ahead of any read, and only the page knows some things. */
function withWhatWasSeen(turn: Turn, position: number): Turn {
  const shown = thread.value.turns[position];
  if (shown?.runId !== turn.runId) return turn;
  const isBehind = turn.phase !== 'ended' && (turn.runId === visit.live?.runId || shown.phase === 'ended');
  return isBehind ? { ...shown, versions: turn.versions } : { ...turn, seen: shown.seen };
}

async function checkForChanges(): Promise<void> {
  const { id, conversation, isLoading, isSending, breakdown } = thread.value;
  if (!id || isLoading || isSending) return;
  const reads = visit.reads;
  const now = await client.conversations.get(id).catch((error) => (isGone(error) ? undefined : Promise.reject(error)));
  if (reads === visit.reads && (breakdown || JSON.stringify(now) !== JSON.stringify(conversation))) await catchUp();
}

/** The stream has told all about the turn but its place among the branches, and what comes after it. */
async function afterRun(): Promise<void> {
  const { id, turns, queued } = thread.value;
  const last = turns.at(-1);
  if (!id || !last) return;
  if (queued.length > 0 || unreadIn(last).length > 0) return catchUp();
  const mine = ++visit.reads;
  const conversation = await client.conversations.get(id);
  const outline = await readOutline(id, last.summary?.message_id);
  if (mine !== visit.reads) return;
  thread.set({ conversation, turns: withVersions(thread.value.turns, outline) });
  if (conversation.active_run_id || outline.messages.at(-1)?.id !== last.summary?.message_id) await catchUp();
}
