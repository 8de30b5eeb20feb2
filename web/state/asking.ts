import type { ChatRequest, Message, Run, RunState } from '../../client/index.ts';
import { missingVariables, requestSettings } from './choices.ts';
import { loadConversations } from './conversations.ts';
import type { Answer } from './live-run.ts';
import { addressOf, follow, start, visit } from './navigation.ts';
import { clearProblem, client, report } from './server.ts';
import { isBusy, thread } from './thread.ts';
import type { Content, Turn } from './turn.ts';

// Each of these says whether the server took the request. Until it has, what was typed stays where it is.

export function ask(content: Content): Promise<boolean> {
  const { turns, leaf } = thread.value;
  const parent = leaf && turns.at(-1)?.summary?.message_id;
  return startTurn(turns, [{ role: 'user', content }], { ...said(content), parent_message_id: parent });
}

export function edit(position: number, content: Content): Promise<boolean> {
  const before = thread.value.turns.slice(0, position);
  const parent = before.at(-1)?.summary?.message_id ?? 'root';
  return startTurn(before, [{ role: 'user', content }], { ...said(content), parent_message_id: parent });
}

export function regenerate(position: number): Promise<boolean> {
  const { turns } = thread.value;
  const { input = [], summary } = turns[position] ?? {};
  return startTurn(turns.slice(0, position), input, { parent_message_id: summary?.user_message_id });
}

/** Answers a call that the conversation on screen waits for. Throws if the server refuses. */
export async function answerCall(answer: Answer): Promise<void> {
  await visit.live?.resume(answer);
}

let untaken: Run | undefined;

export function stop(): void {
  if (!thread.value.isSending) visit.live?.stop();
  else if (untaken?.state.connection === 'reconnecting') untaken.close();
  else untaken?.stop().catch(report);
}

const said = (content: Content): ChatRequest =>
  typeof content === 'string' ? { message: content } : { messages: [{ role: 'user', content }] };

const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join('');

async function startTurn(before: Turn[], input: Message[], fields: ChatRequest): Promise<boolean> {
  if (isBusy(thread.value) || thread.value.isLoading) return false;
  const missing = missingVariables();
  if (missing.length > 0) {
    report(`This agent needs ${missing.join(' and ')}. See the top of the page.`);
    return false;
  }
  const { signal } = visit.left;
  const id = thread.value.id ?? newId();
  const request = { ...fields, conversation_id: id, ...requestSettings() };
  clearProblem();
  thread.set({ isSending: true });
  const run = client.chat(request);
  untaken = run;
  const { runId, error } = await taken(run, signal);
  if (runId) loadConversations().catch(report);
  if (signal.aborted) return runId !== undefined;
  thread.set({ isSending: false, isReconnecting: false });
  if (error && !runId) report(error, error.code === 'conversation_busy' ? start : undefined);
  if (!runId) return false;

  if (!thread.value.id) history.pushState(null, '', addressOf(id));
  const turn: Turn = { runId, input, request, steps: [], phase: 'running', pending: [] };
  thread.set({ id, leaf: undefined, turns: [...before, turn] });
  follow(run);
  return true;
}

function taken(run: Run, left: AbortSignal): Promise<RunState> {
  left.addEventListener('abort', () => run.close());
  return new Promise((resolve) => {
    const unsubscribe = run.subscribe((state) => {
      if (state.connection === 'reconnecting') thread.set({ isReconnecting: true });
      if (!state.runId && state.connection !== 'closed') return;
      unsubscribe();
      resolve(state);
    });
  });
}
