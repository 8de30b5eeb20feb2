import type { ModelOutcome } from '../model/provider.ts';
import type { Step } from '../protocol/events.ts';
import type { Message } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import { anyOf } from '../support/text.ts';
import type { CallResult } from '../tools/result.ts';
import {
  type Additions,
  type Asked,
  type Attempt,
  type Cost,
  type Direction,
  type DropScope,
  type GivenApproval,
  type InboxItem,
  type InternalMessage,
  kindOf,
  LOG_FORMAT,
  type Logged,
  type Outcome,
  type Parent,
  type Reply,
  type ReportedCall,
  type RunKind,
  type RunSpec,
  type RunStart,
  type Suspended,
  UnknownLog,
  type Wait,
} from './entries.ts';
import { withoutFiltered } from './filtered.ts';

/** Everything that is known about a run. Only `apply` changes it. */
export interface RunState {
  readonly id: string;
  readonly kind: RunKind;
  readonly owner: string;
  readonly claims: JsonObject;
  readonly origin: RunStart['origin'];
  roles: RunStart['roles'];
  /** It is replaced where tools are withdrawn, a hook adds to it, a leg begins, or the agent changes. */
  spec: RunSpec;
  readonly input: InternalMessage[];
  readonly conversation: RunStart['conversation'];
  /** Until its agent is confirmed. */
  provisional: RunStart['provisional'];
  /** The agent that the store admitted it as. */
  readonly admittedAs: string | undefined;
  readonly metadata: RunStart['metadata'];
  readonly parent: Parent | undefined;
  readonly createdAt: number;
  /** Steps are replaced, never changed, so `changes` can share them. */
  readonly steps: Step[];
  /** Every version of every step, and each ending. A change's position, counted from 1, is its event id. */
  readonly changes: (Step | 'ending')[];
  readonly iterations: Iteration[];
  /** What the run has added to the history. An iteration's results join it when the last one is in. */
  readonly messages: InternalMessage[];
  readonly attempts: MadeAttempt[];
  /** Of its attempts and its descendants', in the order in which it learnt of them. */
  readonly costs: Cost[];
  /** By id. Absent in a run that has had none. */
  children?: Map<string, Child>;
  /** All that it has had to tell them. */
  letters?: { runId: string; item: InboxItem }[];
  /** The calls of each undone iteration, and the event at which it was undone. */
  readonly undone: ({ position: number } & Pick<Iteration, 'calls' | 'relayed'>)[];
  /**
   * Each replaces, in the model's view, all before `from`, and was made from all before `readTo`.
   * Both count the run's messages, input first, and may be negative.
   */
  readonly compactions: { replacement: InternalMessage[]; from: number; readTo: number }[];
  readonly failedModels: string[];
  /** There is always one. Limits count from the start of the last. */
  readonly legs: [Leg, ...Leg[]];
  /** The model in use: the request's, or a fallback. */
  model: string;
  /** The one to go back to, while a hook has chosen another. */
  usualModel?: string;
  /** For the next model call, once `beforeModelCall` has been asked. */
  direction?: Direction;
  /** What `afterModelCall` has said of each answer that it rejected, since the last that was kept. */
  feedback: string[];
  fit: PromptFit;
  /** The last answer that did not fit `response_schema`, and how many have not, in a row. */
  correction?: { answer: string; problems: string };
  wrongAnswers: number;
  /** Its own, and its descendants'. */
  tokensUsed: number;
  tokensBelow: number;
  /** How long the run has been worked on, and when it last was, unless it has stood still since. */
  activeMs: number;
  activeAt?: number;
  /** The answer that the model is giving now. */
  answer: Answer;
  /** For the next model call. */
  toolChoice: RunSpec['toolChoice'];
  /** Messages that will join the history before the next model call. */
  joining: Message[];
  /** Among them is one that may not be kept waiting by step mode. */
  steered: boolean;
  /** The history has moved on since the model last answered. */
  owesAnswer: boolean;
  /** The next iteration waits for the caller's word. */
  awaitsResume: boolean;
  inboxRead: number;
  /** How often the run has been recovered from a crash since it last got anywhere. */
  crashes: number;
  /** The tools that were running at those crashes. Until each has given a result, the run has not got anywhere. */
  suspectTools: string[];
  /** How the run will end, once its calls have been given results. */
  stopping?: Outcome;
  /** A pause is a repeat where all that it waits for was waited for at the one before. */
  paused?: { at: number; expiresAt: number; isRepeat?: boolean };
  /** It has no driver until a child reports. */
  waitsForChildren?: boolean;
  ended?: { outcome: Outcome; at: number; missedTurn?: true };
}

/** With the agent that the run was at the time. */
export type MadeAttempt = Omit<Attempt, 'open'> & { agent?: string };

/** The part of a run that answers one request of another protocol, and how far the run had come when it began. */
export interface Leg {
  at: number;
  asked?: Asked;
  steps: number;
  iterations: number;
  undone: number;
  costs: number;
  /** With its descendants'. */
  tokensUsed: number;
  activeMs: number;
  /** The position of its first pause without a wait for a callback, which is where its client was last answered. */
  pausedAt?: number;
}

/** What the run has learnt of fitting its prompt to the model in use. Another model starts afresh. */
export interface PromptFit {
  /** The model's window, as an overflow has shown it. */
  learnedWindow?: number;
  /** Since the model last answered, the prompt did not fit. */
  overflowed?: boolean;
  /** Since it last answered or overflowed, a summary was tried. */
  summaryTried?: boolean;
  /** The last summary could not be made. */
  summaryFailed?: boolean;
  /** Since it last answered, it refused a request that had these attachments. */
  drops?: DropScope;
}

export interface Answer {
  steps: number[];
  calls: Call[];
}

export interface Iteration extends Answer {
  text: string;
  toolChoice: RunSpec['toolChoice'];
  direction?: Direction;
  /** Where its part of `messages` starts. */
  firstMessage: number;
  /** The calls of descendants that have waited. Callers see them as the run's own, and the model never does. */
  relayed?: Call[];
  /** How many of its calls have no result yet. */
  unfinished: number;
  /** Its text fits `response_schema`. */
  isOutput?: true;
  /** It has handed the run to another agent, and this was the spec until then. */
  handedOffFrom?: RunSpec;
  /** Absent where the answer was stopped. */
  finish?: ModelOutcome['finish'];
}

export interface Call {
  /** The index of its `tool_call` step. */
  readonly step: number;
  readonly id: string;
  readonly name: string;
  /** Callers see its name alone. */
  hidden?: true;
  /** As the model wrote them. Its history keeps these, because signed thinking is bound to them. */
  arguments: string;
  /** The call of `use_tool` that the model wrote, which its history keeps instead. `arguments` are those inside it. */
  wrapper?: { name: string; arguments: string };
  /** As they were put to the caller, or edited. If there are any, these are what runs. */
  revised?: string;
  /** An approver has changed them. */
  edited?: true;
  /** The latest wait and its reply. A call waits again if its approval no longer suffices, or its tool asks. */
  wait?: Wait;
  reply?: Reply;
  earlierWaits?: number;
  /** It stands through the tool's questions. */
  approval?: GivenApproval;
  /** The tool's latest question. It stands through a later wait for approval. */
  suspension?: Suspended & { wait: Wait; reply?: Reply };
  /** Set once someone may hold its token. `durationMs` is how long its tool worked before it deferred. */
  callback?: { reply?: Reply; durationMs?: number };
  /** The wait that it had at the run's last pause. */
  pausedFor?: Wait;
  /** Who replied, and at which event. */
  replied?: { by: string | undefined; position: number };
  started?: { repeatable: boolean; inheritedKey?: string; isSuspended?: true };
  /** The run that it has started. */
  child?: Child;
  /** Of a relayed call: the child that has reported it, and its step there. */
  via?: { child: Child; step: number; origin: ReportedCall['origin']; isAnswerOnItsWay?: boolean };
  result?: CallResult;
}

/** What a run knows of a child. */
export interface Child {
  readonly runId: string;
  readonly call: Call;
  readonly startedAt: number;
  /** By their steps in the child. */
  readonly relayed: Map<number, Call>;
  isPaused?: boolean;
  isCancelled?: boolean;
  /** It has ended. The call gets this once the hooks have passed it. */
  result?: CallResult;
}

export function initialState(id: string, start: Logged<RunStart>): RunState {
  if (start.format > LOG_FORMAT) throw new UnknownLog();
  return {
    id,
    kind: kindOf(start),
    owner: start.owner,
    claims: start.claims ?? {},
    origin: start.origin,
    roles: start.roles,
    spec: start.spec,
    input: start.input,
    conversation: start.conversation,
    provisional: start.provisional,
    admittedAs: start.spec.agent,
    metadata: start.metadata,
    parent: start.parent,
    createdAt: start.at,
    steps: [],
    changes: [],
    iterations: [],
    messages: [],
    attempts: [],
    costs: [],
    answer: { steps: [], calls: [] },
    undone: [],
    compactions: [],
    failedModels: [],
    legs: [
      { at: start.at, asked: start.asked, steps: 0, iterations: 0, undone: 0, costs: 0, tokensUsed: 0, activeMs: 0 },
    ],
    model: start.spec.model,
    feedback: [],
    fit: {},
    wrongAnswers: 0,
    tokensUsed: 0,
    tokensBelow: 0,
    activeMs: 0,
    toolChoice: start.spec.toolChoice,
    joining: [],
    steered: false,
    owesAnswer: false,
    awaitsResume: false,
    inboxRead: 0,
    crashes: 0,
    suspectTools: [],
  };
}

/** A later `system` takes the place of an earlier one, and `context` is merged key by key. */
export function withAdditions(spec: RunSpec, more: Additions | undefined): RunSpec {
  if (!more) return spec;
  const context = (more.context ?? spec.added?.context) && { ...spec.added?.context, ...more.context };
  const added = { system: more.system ?? spec.added?.system, context };
  return { ...spec, added, context: context ? { ...spec.context, ...context } : spec.context };
}

export function offeredBy(lists: Direction['tools'] = []): (name: string) => boolean {
  const matchers = lists.map(anyOf);
  return (name) => matchers.every((matches) => matches(name));
}

/** The state as the next model call is made from it. */
export function asDirected(state: RunState): RunState {
  if (!state.direction) return state;
  const { tools, toolChoice = state.toolChoice } = state.direction;
  const offered = state.spec.tools.filter(offeredBy(tools));
  return { ...state, toolChoice, spec: { ...state.spec, tools: offered } };
}

export const messageCount = ({ input, messages }: RunState): number => input.length + messages.length;

/** A history that ends with the run's own messages, after the run's last compaction. */
export function compacted(state: RunState, history: InternalMessage[]): InternalMessage[] {
  const last = state.compactions.at(-1);
  return last ? [...last.replacement, ...history.slice(history.length - messageCount(state) + last.from)] : history;
}

/** `earlier` is the conversation before the run. Messages that the run has summarised are all still here. */
export function wholeHistory({ input, messages }: RunState, earlier: InternalMessage[]): InternalMessage[] {
  return earlier.concat(input, messages);
}

/** The messages so far, as the model is to read them. */
export const historyOf = (state: RunState, earlier: InternalMessage[]): InternalMessage[] =>
  withoutFiltered(compacted(state, wholeHistory(state, earlier)));

export const currentLeg = ({ legs }: RunState): Leg => legs.at(-1) ?? legs[0];

export const tokensOf = ({ tokens }: Cost): number => tokens.prompt + tokens.completion;

export const tokensLeft = (state: RunState): number =>
  (state.spec.maxTotalTokens ?? Infinity) - (state.tokensUsed + state.tokensBelow - currentLeg(state).tokensUsed);

export const timeTaken = (state: RunState): number => state.activeMs - currentLeg(state).activeMs;

export const isOverBudget = (state: RunState): boolean => tokensLeft(state) <= 0;

/** Undone iterations were model calls too. A message that has joined gets its answer even at the cap. */
export function iterationsLeft(state: RunState): number {
  const leg = currentLeg(state);
  const made = state.iterations.length + state.undone.length - leg.iterations - leg.undone;
  return Math.max(state.spec.maxIterations - made, state.owesAnswer ? 1 : 0);
}
