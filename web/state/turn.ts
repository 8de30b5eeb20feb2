import type { ChatRequest, Done, Message, RunRecord, Step, StoredMessage } from '../../client/index.ts';

export type Pending = NonNullable<Done['pending']>[number];
export type Content = Extract<Message, { role: 'user' }>['content'];
export type Summary = Pick<
  RunRecord,
  'message_id' | 'user_message_id' | 'agent' | 'model' | 'usage' | 'stop_reason' | 'feedback'
>;

/** A question and its answer: one run, as the page draws it. */
export interface Turn {
  runId: string;
  input: Message[];
  steps: Step[];
  phase: 'running' | 'paused' | 'ended';
  pending: Pending[];
  summary?: Summary;
  failure?: string;
  /** Known only for a run that this page has started. */
  request?: ChatRequest;
  /** The tools that had already run in the step that was last undone. */
  notUndone?: string[];
}

/** A message, and the versions of it that are on other branches. */
export interface Fork {
  id: string;
  siblings: string[];
}

/** By the id of the user's message. */
export type Forks = Record<'questions' | 'answers', Map<string, Fork>>;

export function turnOf(record: RunRecord): Turn {
  const { id, input, steps, status, pending = [], error } = record;
  const phase = status === 'paused' ? status : status === 'running' || status === 'queued' ? 'running' : 'ended';
  return { runId: id, input, steps, phase, pending, summary: record, failure: error?.message };
}

export function forksOf(messages: StoredMessage[]): Forks {
  const forks: Forks = { questions: new Map(), answers: new Map() };
  for (const { id, role, parent_id, sibling_ids: siblings } of messages) {
    if (siblings.length < 2) continue;
    if (role === 'user') forks.questions.set(id, { id, siblings });
    else if (parent_id) forks.answers.set(parent_id, { id, siblings });
  }
  return forks;
}

/** The agent that has a branch, if a handoff has had a part in that. */
export function handedTo(turns: Turn[]): string | undefined {
  const isHandoff = (step: Step) => step.type === 'notice' && step.code === 'handed_off' && step.status !== 'discarded';
  return turns.some(({ steps }) => steps.some(isHandoff))
    ? turns.findLast(({ summary }) => summary)?.summary?.agent
    : undefined;
}

export const partsOf = (content: Content) =>
  typeof content === 'string' ? [{ type: 'text' as const, text: content }] : content;

export const textOf = (content: Content): string =>
  partsOf(content)
    .flatMap((part) => (part.type === 'text' ? part.text : []))
    .join('\n');

export const answerOf = ({ steps }: Turn): string =>
  steps.flatMap((step) => (step.type === 'text' && step.status !== 'discarded' ? step.content : [])).join('\n\n');
