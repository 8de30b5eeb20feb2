import type { Progress, Source } from '../protocol/events.ts';
import type { FileInfo } from '../protocol/files.ts';
import type { JsonObject } from '../support/json.ts';
import type { Excerpt } from './excerpt.ts';
import type { Question, QuestionAnswer } from './question.ts';

/** Something that a model can call, wherever it comes from. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema for the arguments. */
  readonly parameters: JsonObject;
  /** In their place, for an API that takes no free-form object. */
  readonly closedParameters?: JsonObject;
  readonly strict?: true;
  /** What its source says about all of its tools. A model that has any of them reads this once. */
  readonly instructions?: string;
  readonly policy: ToolPolicy;
  /** Arguments that a policy binds, and that are therefore never taken from a model or a caller. */
  readonly reserved?: string[];
  /** The run pauses, and the caller supplies the result. */
  readonly runsOnClient?: true;
  /** A provider runs it itself. This is the vendor's own tool object, by the provider's name. */
  readonly hosted?: ReadonlyMap<string, JsonObject>;
  /** A function from the config, whose timers and listeners may throw. */
  readonly isOperatorCode?: true;
  /** No arguments fit its schema. Agents and requests may still name it, but no model is offered it. */
  readonly isUncallable?: boolean;
  validate(args: JsonObject): Validation | Promise<Validation>;
  /** Gets the value that `validate` returned. Whatever it returns or throws becomes the call's result. */
  execute(args: unknown, context: CallContext): unknown;
}

export type Validation = { valid: true; value: unknown } | { valid: false; problems: string[] };

/** `true`: the run's owner confirms. With a role, someone who has that role does. */
export type Approval = boolean | { role: string };

/** What the operator's code is told of a run. */
export interface RunInfo {
  runId: string;
  /** Of a child run: the run that started it, and the one at which its calls are answered. */
  parentRunId?: string;
  rootRunId?: string;
  requestId?: string;
  traceparent?: string;
  /** When the run was asked for, in milliseconds since 1970. */
  createdAt: number;
  owner: string;
  claims: JsonObject;
  context: JsonObject;
  agent?: string;
  conversationId?: string;
  metadata?: JsonObject;
}

/** A call that is about to run. `args` has the bound arguments too. */
export interface CallInfo<Args = JsonObject> extends RunInfo {
  name: string;
  args: Args;
}

/** The type of a method, because only then may a function declare narrower arguments than it is known to get. */
type ApprovalRule<Args> = { of(call: CallInfo<Args>): Approval | Promise<Approval> }['of'];

export interface ToolPolicy<Args = JsonObject> {
  approval?: Approval | ApprovalRule<Args>;
  /** Safe to run again after a crash. */
  repeatable?: boolean;
  timeoutMs?: number;
  /** How many calls of this tool may run at once in this process. */
  concurrency?: number;
  /** How much of a result the model reads. */
  maxResultChars?: number;
  /** Arguments that the server fills in, each from `owner`, `context.NAME` or `claims.NAME`. */
  bind?: Record<string, string>;
  /** With `name`, callers see that the tool was called, but neither its arguments nor its result. */
  visibility?: 'full' | 'name';
  /** `true`: kept out of the prompt until the model finds it. `false`: in the prompt even where there are too many tools. */
  deferred?: boolean;
}

/** Tools that come and go, such as an MCP server's. Each is named `NAME.something`. */
export interface ToolSource {
  readonly name: string;
  /** The last known tools, kept while the source is down. A new array whenever they change. */
  readonly tools: readonly Tool[];
  /** Why the source is down, while it is. For the operator's eyes. */
  readonly problem: string | undefined;
  /** Set where owners sign in. `tools` is then for those who have not. */
  readonly perOwner?: PerOwner | undefined;
  /** Resolves after the first try, good or bad. From then on the source keeps itself connected. */
  start(onToolsChanged: () => void): Promise<void>;
  close(): Promise<void>;
}

export const signInToolName = (source: string): string => `${source}.sign_in`;

export interface PerOwner {
  /** What stands in for the tools that an owner is not shown yet. Calling it waits for their sign-in. */
  readonly signInTool: Tool;
  /** Nothing, until they have signed in. It is the same array for as long as it has the same tools. */
  of(who: Who): Promise<readonly Tool[] | undefined>;
}

/** A file that a tool has made. */
export interface ToolFile {
  name: string;
  /** It only chooses among kinds of text: a stored file's type follows its bytes. */
  type?: string;
  /** The bytes, or text. */
  data: Uint8Array | string;
}

/** What a tool returns to say more than text. */
export class ToolOutput<Content = unknown> {
  readonly content: Content;
  /** Data URLs of PNG, JPEG, GIF or WebP images. */
  readonly images: string[];
  readonly files: ToolFile[];
  readonly sources: Source[];
  readonly excerpt: Excerpt | undefined;

  constructor(content: Content, images: string[], { files = [], sources = [], excerpt }: Partial<ToolOutput> = {}) {
    this.content = content;
    this.images = images;
    this.files = files;
    this.sources = sources;
    this.excerpt = excerpt;
  }
}

/** What a tool throws when its request went out and no answer came back. */
export class OutcomeUnknown extends Error {}

/** After `handed_over` the run goes on in another process, which runs the call again if it is `repeatable`. */
export type AbortCode = 'cancelled' | 'timeout' | 'handed_over';

export interface ToolContext {
  /** Fires when the call is to stop. Its `reason.code` is an `AbortCode`. */
  signal: AbortSignal;
  runId: string;
  conversationId?: string;
  /** The request's `metadata`. */
  metadata?: JsonObject;
  files: {
    /** One of the owner's files, whole, with the text that a model reads of it. Rejects if there is none with this id. */
    read(id: string): Promise<FileInfo & { data: Buffer; text?: string }>;
  };
  /** Who started the run. */
  owner: string;
  /** What the owner's token says, verified. */
  claims: JsonObject;
  /** The run's agent, which a handoff changes. */
  agent?: string;
  /** The request's `context`: the caller's word only. */
  context: JsonObject;
  /** The same on every attempt at this call. Pass it on to whatever has the side effect. */
  idempotencyKey: string;
  /** Shows on the call's step. */
  progress(report: string | Progress): void;
  /** What `POST /callbacks?token=…` needs to answer this call. A copy of the context that is made with `...` lacks it. */
  readonly callbackToken: string;
  /** Return this to leave the result to a callback. The default for `timeoutMs` is `WAIT_TIMEOUT_MS`. */
  defer(options?: { timeoutMs?: number }): undefined;
}

/** What the server's own kinds of tool can do besides. */
export interface CallContext extends ToolContext {
  /** Set where the tool runs again, after a `Suspension`. */
  resumed?: { answer: QuestionAnswer; state: unknown };
  /**
   * Asks without ending the tool's work, where that cannot be taken up again. The run pauses all the same, but only
   * this process can go on with the call. `withdrawn` takes the question back.
   */
  ask(question: Question, withdrawn?: AbortSignal): Promise<QuestionAnswer>;
}

/** Whose credentials are wanted. */
export type Who = Pick<ToolContext, 'owner' | 'claims'>;

export const DEFAULT_TOOL_TIMEOUT_MS = 60_000;
