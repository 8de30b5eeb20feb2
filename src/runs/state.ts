import type { ModelOutcome } from '../model/provider.ts';
import type { Step } from '../protocol/events.ts';
import type { Message } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { CallResult } from '../tools/result.ts';
import { type Attempt, LOG_FORMAT, type Logged, type Outcome, type RunSpec, type RunStart } from './entries.ts';
import type { KeptMessage } from './messages.ts';

/** Everything that is known about a run. Only `apply` changes it. */
export interface RunState {
  readonly id: string;
  readonly owner: string;
  readonly claims: JsonObject;
  readonly spec: RunSpec;
  readonly input: Message[];
  readonly createdAt: number;
  /** Steps are replaced, never changed, so `changes` can share them. */
  readonly steps: Step[];
  /** Every version of every step, and each ending. A change's position, counted from 1, is its event id. */
  readonly changes: (Step | 'ending')[];
  readonly iterations: Iteration[];
  /** What the run has added to the history. An iteration's results join it when the last one is in. */
  readonly messages: KeptMessage[];
  readonly attempts: Omit<Attempt, 'open'>[];
  /** The answer that the model is giving now. */
  answer: Answer;
  inboxRead: number;
  /** Recoveries since the run last got anywhere. */
  recoveries: number;
  /** How the run will end, once its calls have been given results. */
  stopping?: Outcome;
  ended?: { outcome: Outcome; at: number };
}

export interface Answer {
  steps: number[];
  calls: Call[];
}

export interface Iteration extends Answer {
  text: string;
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
  arguments: string;
  started?: { repeatable: boolean };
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
    createdAt: start.at,
    steps: [],
    changes: [],
    iterations: [],
    messages: [],
    attempts: [],
    answer: { steps: [], calls: [] },
    inboxRead: 0,
    recoveries: 0,
  };
}

/** The whole history, as the model is to read it. */
export const historyOf = (state: RunState): KeptMessage[] => [...state.input, ...state.messages];

/** The calls that have no result yet. Only the last iteration can have any. */
export function openCalls(state: RunState): Call[] {
  return state.iterations.at(-1)?.calls.filter((call) => !call.result) ?? [];
}
