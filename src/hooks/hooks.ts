import type { Done, Pending, ResultCode, RunError, RunStatus, Usage } from '../protocol/events.ts';
import type { Message } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { CallInfo, RunInfo } from '../tools/tool.ts';

export interface Observations {
  onRunStart: { model: string; input: Message[] };
  /** Each attempt, so retries and summary calls too. */
  onModelCall: {
    model: string;
    usage: Usage;
    durationMs: number;
    firstTokenMs?: number;
    requestId?: string;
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
  onPause: { pending: Pending[] };
  onRunEnd: {
    status: RunStatus;
    model: string;
    iterations: number;
    usage: Usage;
    content: string;
    stopReason?: Done['stop_reason'];
    errorCode?: RunError['code'];
  };
}

/** Nothing waits for an observer, and nothing that it does or throws reaches the run. */
export type Observer = { [Name in keyof Observations]?: (event: RunInfo & Observations[Name]) => unknown };

/** What each hook that the run waits for is given, and what the run makes of its answer. */
export interface Interventions {
  beforeToolCall: { given: { name: string; args: JsonObject }; verdict: { args?: JsonObject; deny?: string } };
  beforeCompaction: { given: { messages: Message[] }; verdict: string };
}

type Decision = { args: JsonObject } | { deny: string } | undefined;

export interface Hooks extends Observer {
  /** May give other arguments, or deny the call. If it throws, the call is denied. */
  beforeToolCall?(call: CallInfo): Decision | Promise<Decision>;
  /** May give text to add to the summary's prompt. */
  beforeCompaction?(event: RunInfo & { messages: Message[] }): string | undefined | Promise<string | undefined>;
}
