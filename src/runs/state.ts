import type { ModelOutcome } from '../model/provider.ts';
import type { Step } from '../protocol/events.ts';
import type { Message } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { CallResult } from '../tools/result.ts';
import {
  type Attempt,
  LOG_FORMAT,
  type Logged,
  type Outcome,
  type Reply,
  type RunSpec,
  type RunStart,
  type Wait,
} from './entries.ts';
import type { KeptMessage } from './messages.ts';

/** Everything that is known about a run. Only `apply` changes it. */
export interface RunState {
  readonly id: string;
  readonly owner: string;
  readonly claims: JsonObject;
  readonly spec: RunSpec;
  readonly input: Message[];
  readonly conversation: RunStart['conversation'];
  readonly metadata: RunStart['metadata'];
  readonly createdAt: number;
  /** Steps are replaced, never changed, so `changes` can share them. */
  readonly steps: Step[];
  /** Every version of every step, and each ending. A change's position, counted from 1, is its event id. */
  readonly changes: (Step | 'ending')[];
  readonly iterations: Iteration[];
  /** What the run has added to the history. An iteration's results join it when the last one is in. */
  readonly messages: KeptMessage[];
  readonly attempts: Omit<Attempt, 'open'>[];
  /** The calls of each undone iteration, and the event at which it was undone. */
  readonly undone: { position: number; calls: Call[] }[];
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
  held: boolean;
  inboxRead: number;
  /** Recoveries since the run last got anywhere. */
  recoveries: number;
  /** How the run will end, once its calls have been given results. */
  stopping?: Outcome;
  paused?: { expiresAt: number };
  ended?: { outcome: Outcome; at: number };
}

export interface Answer {
  steps: number[];
  calls: Call[];
}

export interface Iteration extends Answer {
  text: string;
  toolChoice: RunSpec['toolChoice'];
  /** Where its part of `messages` starts. */
  firstMessage: number;
  /** Absent where the answer was stopped. */
  finish?: ModelOutcome['finish'];
}

export interface Call {
  /** The index of its `tool_call` step. */
  readonly step: number;
  readonly id: string;
  readonly name: string;
  /** Callers see its name alone. */
  readonly hidden?: true;
  /** As the model wrote them. Its history keeps these, because signed thinking is bound to them. */
  arguments: string;
  /** As they were put to the caller, or edited. If there are any, these are what runs. */
  revised?: string;
  wait?: Wait;
  reply?: Reply;
  started?: { repeatable: boolean; inheritedKey?: string };
  result?: CallResult;
}

export function initialState(id: string, start: Logged<RunStart>): RunState {
  if (start.format > LOG_FORMAT) throw new Error(`Run ${id} was stored by a newer release of Stepstream.`);
  return {
    id,
    owner: start.owner,
    claims: start.claims ?? {},
    spec: start.spec,
    input: start.input,
    conversation: start.conversation,
    metadata: start.metadata,
    createdAt: start.at,
    steps: [],
    changes: [],
    iterations: [],
    messages: [],
    attempts: [],
    answer: { steps: [], calls: [] },
    undone: [],
    toolChoice: start.spec.toolChoice,
    joining: [],
    steered: false,
    owesAnswer: false,
    held: false,
    inboxRead: 0,
    recoveries: 0,
  };
}

export const isWaiting = ({ wait, reply, result }: Call): boolean => wait !== undefined && !reply && !result;

/** The calls that have no result yet. Only the last iteration can have any. */
export function openCalls(state: RunState): Call[] {
  return state.iterations.at(-1)?.calls.filter((call) => !call.result) ?? [];
}
