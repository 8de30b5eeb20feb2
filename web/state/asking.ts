import { type ChatRequest, type Message, type Run, type RunState, StepstreamError } from '../../client/index.ts';
import { account, identify } from './account.ts';
import { catalog, checkChoices, keepVariables, loadCatalog, requestSettings } from './choices.ts';
import { refreshConversations } from './conversations.ts';
import type { CallAnswer, LiveRun } from './live-run.ts';
import { addressOf, catchUp, follow, showNewestBranch, visit } from './navigation.ts';
import { isGone } from './reading.ts';
import { clearProblem, client, explain } from './server.ts';
import { isAnswering, thread, turnWith, updateTurn } from './thread.ts';
import { type Content, type Turn, timesSteered, unreadIn } from './turn.ts';

// Each way to send says whether the server has taken the message, and throws if it has refused.
// Until it is taken, what was typed stays where it is.

/** While a run is active, `queue` is answered after it, and `steer` joins it before its next model call. */
export type IfBusy = 'queue' | 'steer';

export const ask = (content: Content, ifBusy: IfBusy = 'queue'): Promise<boolean> =>
  sending(() => (isAnswering(thread.value) ? askWhileBusy(content, ifBusy) : askAfter(thread.value.turns, content)));

export const edit = (position: number, content: Content): Promise<boolean> =>
  sending(() => askAfter(thread.value.turns.slice(0, position), content));

export const regenerate = (position: number): Promise<boolean> =>
  sending(() => {
    const { turns } = thread.value;
    const { input = [], summary, versions } = turns[position] ?? {};
    const turn = { input, versions: { question: versions?.question } };
    return startTurn(turns.slice(0, position), turn, { parent_message_id: summary?.user_message_id });
  });

/** After a failure. If tools have run, the model goes on from their results, so that none runs twice. */
export function tryAgain(): Promise<boolean> {
  const { turns } = thread.value;
  const shown = turns.at(-1)?.steps.filter(({ type, status }) => type !== 'notice' && status !== 'discarded');
  if (shown?.at(-1)?.type !== 'tool_result') return regenerate(turns.length - 1);
  return sending(() => startTurn(turns, { input: [] }, { parent_message_id: endOf(turns) }));
}

/** Takes a message out of the queue. */
export async function unqueue(runId: string): Promise<void> {
  try {
    const { status } = await client.runs.get(runId, { files: 'ids' });
    if (status !== 'queued') throw new Error('That message has already been sent to the model.');
    await client.runs.delete(runId);
  } finally {
    await catchUp();
  }
}

/** The run on screen, for the actions that only it has. */
export function liveRun(): LiveRun {
  if (visit.live) return visit.live;
  throw new Error(thread.value.breakdown ?? 'This run has ended.');
}

/** Answers a call that the conversation on screen waits for. Throws if the server refuses. */
export const answerCall = async (answer: CallAnswer): Promise<void> => liveRun().answer(answer);

/** Stops the answer, or the sending of a message that the server has not yet taken. */
export async function stop(): Promise<void> {
  if (withdraw) await withdraw();
  else await liveRun().stop();
}

let withdraw: (() => unknown) | undefined;

const said = (content: Content): ChatRequest =>
  typeof content === 'string' ? { message: content } : { messages: [{ role: 'user', content }] };

const endOf = (turns: Turn[]) => (turns.length > 0 ? turns.at(-1)?.summary?.message_id : 'root');

const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join('');

/** After a regenerate that comes to nothing, the server goes back to the branch that it was on, and its queue with it. */
const mayLeaveNothing = ({ runId, summary, seen, steps }: Turn) =>
  (seen?.request ? !seen.request.message && !seen.request.messages : !summary?.user_message_id?.startsWith(runId)) &&
  !steps.some(({ type, status }) => (type === 'text' || type === 'tool_result') && status !== 'discarded');

/** Sends nothing before the page knows what it shows and what the pickers mean. */
async function sending(send: () => Promise<boolean>): Promise<boolean> {
  const { isSending, isLoading, id, turns } = thread.value;
  if (isSending) return false;
  if (isLoading || (id && turns.length === 0 && thread.value.breakdown))
    throw new Error('Nothing was sent, because the conversation has not been loaded.');
  const { signal } = visit.left;
  clearProblem();
  thread.set({ isSending: true });
  try {
    if (!(await learnCatalog()) || signal.aborted) return false;
    checkChoices();
    return await send();
  } catch (error) {
    throw signal.aborted ? error : await afterRefusal(error);
  } finally {
    if (!signal.aborted) {
      withdraw = undefined;
      thread.set({ isSending: false, ...(!visit.live && { isReconnecting: false }) });
    }
  }
}

/** False if the user has pressed Stop meanwhile. */
async function learnCatalog(): Promise<boolean> {
  if (catalog.value.isLoaded) return true;
  const withdrawn = new Promise<boolean>((resolve) => {
    withdraw = () => resolve(false);
  });
  if (!account.value.me) await identify();
  const loaded = loadCatalog().catch((error) => {
    if (error.status === 401) throw error;
    throw new Error(`Nothing was sent, because the models, agents and tools cannot be listed. ${explain(error)}`);
  });
  return Promise.race([loaded.then(() => true), withdrawn]);
}

/** A refusal may mean that the page is out of date. It is then put right, and the user told. */
async function afterRefusal(error: unknown): Promise<unknown> {
  if (!(error instanceof StepstreamError)) return error;
  if (error.code.startsWith('unknown_')) loadCatalog().catch(() => {});
  if (error.code === 'conversation_busy') {
    await showNewestBranch();
    return new Error('Nothing was sent, because this conversation is busy with another answer. Here it is.');
  }
  if (!isGone(error) && !error.message.startsWith('parent_message_id')) return error;
  await catchUp();
  const gone = thread.value.wasDeleted ? 'that conversation has been deleted' : 'part of this conversation is gone';
  return new Error(`Nothing was sent, because ${gone}.`);
}

function askAfter(before: Turn[], content: Content): Promise<boolean> {
  const input: Message[] = [{ role: 'user', content }];
  return startTurn(before, { input }, { ...said(content), parent_message_id: endOf(before) });
}

async function askWhileBusy(content: Content, how: IfBusy): Promise<boolean> {
  // Such a request names no parent, and goes wherever the server is. So that must be the run on screen.
  const { id, queued, turns } = thread.value;
  const { active_run_id: active } = await client.conversations.get(id ?? '');
  const isShown = (runId: string | null) => [...turns, ...queued].some((each) => each.runId === runId);
  if (!isShown(active)) {
    if (active) throw new StepstreamError('conversation_busy', '');
    await catchUp();
    if (thread.value.id !== id) return false;
    return askAfter(thread.value.turns, content);
  }
  const turn = turnWith(active ?? '');
  if (how === 'queue' && turn && mayLeaveNothing(turn))
    throw new Error('A message can be queued once this answer has begun. Until then, steer it or wait.');
  const after = turn ? timesSteered(turn.steps) + unreadIn(turn).length : 0;
  const request = { ...said(content), conversation_id: id, if_busy: how, ...requestSettings() };
  const { run_id } = await client.chat({ ...request, background: true });
  const steered = turnWith(run_id);
  if (steered) updateTurn(run_id, { steering: [...(steered.steering ?? []), { content, after }] });
  if (thread.value.id === id && (!steered || !visit.live)) await catchUp();
  return true;
}

async function startTurn(before: Turn[], fields: Pick<Turn, 'input' | 'versions'>, asked: ChatRequest) {
  if (isAnswering(thread.value)) throw new StepstreamError('conversation_busy', '');
  const { signal } = visit.left;
  const known = thread.value.id;
  const id = known ?? newId();
  const request = { ...asked, conversation_id: id, ...requestSettings() };
  // Any other parent is gone with its conversation, but this one would bring a deleted conversation back.
  if (known && asked.parent_message_id === 'root') await client.conversations.get(known);
  if (signal.aborted) return false;
  visit.reads++;
  keepVariables(id);
  const run = client.chat(request);
  withdraw = () => (run.state.connection === 'reconnecting' ? run.close() : run.stop());
  const { runId, error } = await taken(run, signal);
  if (!runId) return error ? Promise.reject(error) : false;
  refreshConversations().catch(() => {});
  if (signal.aborted) return true;

  if (!known) history.pushState(null, '', addressOf(id));
  const turn: Turn = { ...fields, runId, steps: [], phase: 'running', pending: [], seen: { request } };
  visit.reads++;
  thread.set({ id, wasDeleted: false, breakdown: undefined, turns: [...before, turn] });
  follow(runId, run);
  return true;
}

function taken(run: Run, left: AbortSignal): Promise<RunState> {
  // A request that may have arrived is seen through, or its draft would stay to be sent again.
  const giveUp = () => (run.state.runId || run.state.connection === 'reconnecting') && run.close();
  left.addEventListener('abort', giveUp);
  return new Promise((resolve) => {
    const unsubscribe = run.subscribe((state) => {
      const isSettled = state.runId || state.connection === 'closed';
      if (isSettled) {
        unsubscribe();
        left.removeEventListener('abort', giveUp);
        resolve(state);
      }
      if (left.aborted) giveUp();
      else if (state.connection === 'reconnecting') thread.set({ isReconnecting: true });
    });
  });
}
