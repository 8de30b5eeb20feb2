import type { Direction } from '../log/entries.ts';
import type { Done, Pending, ResultCode, RunError, RunStatus, Source, Usage } from '../protocol/events.ts';
import type { Message, Part } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { CallInfo, RunInfo } from '../tools/tool.ts';

/** A call that a model has made. */
export interface MadeCall {
  id: string;
  name: string;
  /** As JSON text, which may be broken. */
  arguments: string;
  /** The same, parsed but not validated. Empty where they are broken. */
  args: JsonObject;
}

export interface Observations {
  onRunStart: { model: string; input: Message[] };
  /** Each attempt, so retries and summary calls too. */
  onModelCall: {
    model: string;
    usage: Usage;
    durationMs: number;
    firstTokenMs?: number;
    /** The provider's id for the attempt if it gave one, and otherwise that of the run's request. */
    requestId?: string;
    providerRequestId?: string;
    runRequestId?: string;
    /** Why the answer ended, where it came whole. */
    finish?: string;
    error?: string;
  };
  /** Each call, once it has its result. */
  onToolCall: {
    id: string;
    name: string;
    arguments: string;
    result: string;
    success: boolean;
    code?: ResultCode;
    durationMs: number;
  };
  onIteration: { iteration: number; text: string; tools: string[] };
  /** `calls` are those of `pending`, in the same order. */
  onPause: { pending: Pending[]; calls: (MadeCall & { stepId: string })[] };
  onRunEnd: {
    status: RunStatus;
    model: string;
    iterations: number;
    usage: Usage;
    content: string;
    /** The answer, parsed, where the run has a `response_schema`. */
    output?: unknown;
    stopReason?: Done['stop_reason'];
    errorCode?: RunError['code'];
  };
}

/** No run waits for an observer, and nothing that it does or throws reaches the run. */
export type Observer = { [Name in keyof Observations]?: (event: RunInfo & Observations[Name]) => unknown };

type InputContent = string | (Part & { text?: string })[];

/** An attachment in one of these has the `text` that a model would read of it. */
export type InputMessage =
  | Exclude<Message, { role: 'user' | 'tool' }>
  | { role: 'user'; content: InputContent }
  | { role: 'tool'; tool_call_id: string; content: InputContent };

/** What each hook that is waited for is given, and what is made of its answer. */
export interface Interventions {
  beforeRun: {
    given: {
      input: InputMessage[];
      /** The request's own system prompt, and what its application says of itself. */
      instructions?: string;
      /** All the text of `instructions` and `input`, that of files included. */
      text: string;
    };
    verdict: { deny?: string; hasFailed?: true; input?: InputMessage[]; context?: JsonObject; system?: string };
  };
  beforeModelCall: {
    given: { iteration: number; messages: Message[]; usage: Usage; model: string; tools: string[] };
    verdict: Direction & { deny?: string };
  };
  afterModelCall: {
    given: {
      iteration: number;
      model: string;
      text: string;
      thinking: string;
      /** A call that the provider has run itself has its `result`. */
      calls: (MadeCall & { hosted?: true; result?: string })[];
      sources: Source[];
      /** The text is no answer, but a summary of the history that the caller is to get. */
      isSummary?: true;
    };
    verdict: { deny?: string; retry?: string; text?: string };
  };
  beforeToolCall: { given: { name: string; args: JsonObject }; verdict: { args?: JsonObject; deny?: string } };
  afterToolCall: {
    given: { id: string; name: string; args: JsonObject; result: string; success: boolean; sources: Source[] };
    verdict: { result?: unknown; hasFailed?: true };
  };
  beforeCompaction: { given: { messages: Message[] }; verdict: { guidance?: string } };
}

export type HookEvent<Name extends keyof Interventions> = RunInfo & Interventions[Name]['given'];

// biome-ignore lint/suspicious/noConfusingVoidType: a function without a `return` must fit
type HookResult<Decision> = Decision | undefined | void | Promise<Decision | undefined | void>;

/** `true` denies with the server's own words, and neither `false` nor `null` denies. */
type Denial = { deny?: string | boolean | null };

/** If one of those that decide throws, hangs or returns anything else than it may, it denies. */
export interface Hooks extends Observer {
  /** Asked before any of a caller's input is stored. May deny or replace it, and add to the context or the prompt. */
  beforeRun?(
    event: HookEvent<'beforeRun'>,
  ): HookResult<Denial & { input?: InputMessage[]; context?: JsonObject; system?: string }>;
  /** May choose the model, narrow the tools or set the tool choice for one call, or end the run. */
  beforeModelCall?(
    event: HookEvent<'beforeModelCall'>,
  ): HookResult<Denial & { model?: string; tools?: string[]; toolChoice?: Direction['toolChoice'] }>;
  /** May replace an answer's text, ask for another answer, or end the run. Answers are held back until it has passed them. */
  afterModelCall?(event: HookEvent<'afterModelCall'>): HookResult<Denial & { text?: string; retry?: string }>;
  /** May give other arguments, or deny the call. */
  beforeToolCall?(call: CallInfo): HookResult<{ args: JsonObject } | { deny: string }>;
  /** May replace the result of a tool that the server has run, with anything that a tool may return. */
  afterToolCall?(event: HookEvent<'afterToolCall'>): HookResult<{ result?: unknown }>;
  /** May give text to add to the summary's prompt. */
  beforeCompaction?(event: HookEvent<'beforeCompaction'>): HookResult<string>;
}
