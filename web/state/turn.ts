import type { ChatRequest, Done, Message, RunRecord, Step } from '../../client/index.ts';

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
  /** The branch on screen goes on from the middle of this run, so the rest of its steps are left out. */
  isCut?: boolean;
  versions?: { question?: Versions; answer?: Versions };
  /** Messages that steer the run. Each is shown as waiting until the run has more than `after` steps of the user's. */
  steering?: { content: Content; after: number }[];
  seen?: Seen;
}

/** What only this page knows of a run. */
export interface Seen {
  /** If it has started the run. */
  request?: ChatRequest;
  /** Text that was on screen when Stop was pressed, and that the server has not stored. */
  lostText?: string;
  /** Approvals that were on screen, and that ended without an answer from here. */
  news?: string[];
}

/** A message, among those that take its place on other branches. */
export interface Versions {
  id: string;
  all: string[];
}

export function turnOf(record: RunRecord): Turn {
  const { id, input, steps, status, pending = [], joining = [], error } = record;
  const phase = status === 'paused' ? status : status === 'running' || status === 'queued' ? 'running' : 'ended';
  const steering = questionsIn(joining).map((content, at) => ({ content, after: timesSteered(steps) + at }));
  return { runId: id, input, steps, phase, pending, steering, summary: record, failure: error?.message };
}

export const questionsIn = (messages: Message[]): Content[] =>
  messages.flatMap((message) => (message.role === 'user' ? [message.content] : []));

export const timesSteered = (steps: Step[]): number => steps.filter(({ type }) => type === 'user').length;

export const unreadIn = ({ steering = [], steps }: Turn): Content[] =>
  steering.flatMap(({ content, after }) => (after < timesSteered(steps) ? [] : [content]));

export const agentOf = ({ summary, seen }: Turn): string | undefined => (summary ?? seen?.request)?.agent;

export const isHandoff = (step: Step): boolean =>
  step.type === 'notice' && step.code === 'handed_off' && step.status !== 'discarded';

/** The tools that had already run when their step was undone. */
export const undoneTools = ({ steps }: Turn): string[] =>
  steps.flatMap((step) => {
    if (step.type !== 'tool_result' || step.status !== 'discarded' || step.hosted) return [];
    return step.success || step.may_have_run || step.code === 'failed' || step.code === 'timeout' ? step.name : [];
  });

/** The announcement of a wait is news only while it lasts. Its code is shared with notices that stay true. */
export function withoutPastWaits(turn: Turn): Turn {
  const current = turn.phase === 'running' ? turn.steps.at(-1) : undefined;
  const isPast = (step: Step) =>
    step.type === 'notice' && step !== current && step.content.startsWith('Trying again in ');
  return turn.steps.some(isPast) ? { ...turn, steps: turn.steps.filter((step) => !isPast(step)) } : turn;
}

export const partsOf = (content: Content) =>
  typeof content === 'string' ? [{ type: 'text' as const, text: content }] : content;

export const textOf = (content: NonNullable<Message['content']>): string =>
  typeof content === 'string' ? content : content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');

export const answerOf = ({ steps }: Pick<Turn, 'steps'>): string =>
  steps.flatMap((step) => (step.type === 'text' && step.status !== 'discarded' ? step.content : [])).join('\n\n');
