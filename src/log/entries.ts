import type {
  HostedResult,
  ModelOutcome,
  ModelRequest,
  ModelTool,
  ProviderErrorCode,
  Sampling,
  TokenCounts,
} from '../model/provider.ts';
import type { ClientTool, RunSettings } from '../protocol/chat-request.ts';
import type { Done, Progress, RunError, Source } from '../protocol/events.ts';
import type { Attachment, Message, ProviderState } from '../protocol/messages.ts';
import type { JsonObject } from '../support/json.ts';
import type { Targets } from '../tools/agent-tools.ts';
import type { Question } from '../tools/question.ts';
import type { CallResult } from '../tools/result.ts';
import type { ToolSearch } from '../tools/search/search-tools.ts';
import type { ToolScope } from '../tools/tool-set.ts';

// These types are the stored format: what one release wrote, every later one must read.
// A run is written in the lowest format that has what it needs, so that older nodes can drive it.
export const FORMATS = {
  plain: 1,
  /** A preface, or stored files or the server's own messages among a run's input. */
  privateInput: 2,
  toolSearch: 3,
  signIns: 4,
  toolInstructions: 4,
  /** It has hooks that an older node would not ask. */
  guarded: 5,
  /** An older node would end it without a webhook. */
  webhooks: 6,
  /** It may go on as another agent. */
  handoffs: 7,
  /** It is a child, or may have some. */
  tree: 8,
};
export const LOG_FORMAT = Math.max(...Object.values(FORMATS));

/** What a node must know in order to drive a run with this spec rightly. */
export const formatOf = ({ signIns, toolInstructions, search, preface, carried, delegates }: RunSpec): number =>
  Math.max(
    carried ? FORMATS.handoffs : 0,
    delegates ? FORMATS.tree : 0,
    signIns ? FORMATS.signIns : 0,
    toolInstructions ? FORMATS.toolInstructions : 0,
    search ? FORMATS.toolSearch : 0,
    preface ? FORMATS.privateInput : FORMATS.plain,
  );

/** Which attachments are kept from a model that refused them: images and PDFs before the newest question, all of those, or any file. */
export type DropScope = 'older' | 'media' | 'all';

/** The log has a format, an entry or an item that only a later release knows. */
export class UnknownLog extends Error {
  constructor() {
    super('The run was stored by a newer release of Stepstream.');
  }
}

/** Ends a switch over what is stored: a case that is missing fails to compile. */
export function unknownKind(_: never): never {
  throw new UnknownLog();
}

/** A message with what only the server may know of it. Conversations store it so. */
export type InternalMessage = Message & {
  private?: {
    /** Ids of the calls whose arguments, or result, callers may not see. */
    hidden?: string[];
    /** By the id of a call of `use_tool`, the tool that it names. */
    used?: Record<string, string>;
    /** A result before it was cut, for references to it. */
    whole?: string;
    trace?: KeyTrace;
    /** A caller wrote this assistant or tool message. */
    posted?: true;
    /** The message is part of what this summary put in place of older ones. */
    summaryId?: string;
    /** The provider's count of the prompt up to and with this answer, under this summary. */
    size?: { tokens: number; summaryId?: string; isCached?: true };
    /** What the server told the model just before this answer. Later prompts repeat it, so that they begin alike. */
    notes?: string[];
    /** This answer came only once attachments were left out. Later prompts for the model do without the same. */
    dropped?: { model: string; scope: DropScope };
    /** A provider refused this answer, or the prompt that ended with this message. */
    filtered?: true;
  };
};

/** What lets a later call that asks for the same thing take over this one's idempotency key. */
export interface KeyTrace {
  key: string;
  fingerprint: string;
  /** Nobody knows whether the call took effect. */
  unsure: boolean;
}

/** What `beforeRun` has added to a run. */
export interface Additions {
  /** It follows the run's own system prompt. */
  system?: string;
  context?: JsonObject;
}

/** What `beforeModelCall` has said of one model call. */
export interface Direction {
  model?: string;
  /** A list of patterns from each hook. A tool is on offer if it matches one of every list. */
  tools?: string[][];
  toolChoice?: RunSpec['toolChoice'];
}

/** A request with its defaults filled in and its names resolved. It holds no secret. */
export interface RunSpec
  extends Targets,
    Sampling,
    Pick<ModelRequest, 'system' | 'maxTokens' | 'thinking' | 'toolChoice' | 'responseSchema'> {
  agent?: string;
  /** What of the agent's rules still matters once the run has started. */
  refusedRoles?: string[];
  locksToolChoice?: boolean;
  model: string;
  fallbackModels?: string[];
  /** The names of the tools in the run's prompt, the caller's own and the two of `search` included. */
  tools: string[];
  search?: ToolSearch;
  /** Set where some of its tools depend on who the owner is. `awaited` are the sources that they have yet to sign in to. */
  signIns?: { scope: ToolScope; awaited: string[] };
  clientTools?: ModelTool[];
  /** What the sources of its tools say about them. The first line of each names its source. */
  toolInstructions?: string[];
  carried?: Carried;
  /** Its agent has the conversation by a handoff, for as long as the conversation's settings name `usualAgent`. */
  takenOver?: { usualAgent?: string };
  stepMode?: boolean;
  /** Its caller can give results, but cannot approve a call, take a step or come back to see how it went. */
  unattended?: true;
  /** Tool sources that were asked for while they were down. */
  unavailable?: string[];
  /** The caller's tools that were left out, since no arguments fit their schemas. */
  uncallable?: string[];
  context?: JsonObject;
  /** Its `context` is in the one above as well. */
  added?: Additions;
  /** What the caller's application says of itself just now. The model reads it before the history, which it never joins. */
  preface?: string;
  references?: boolean;
  maxTotalTokens?: number;
  compactAtTokens?: number;
  /** A history that does not fit is an error, and is never summarised. */
  keepsWhole?: true;
  timeoutMs?: number;
  /** How the kind `compaction` is stored. Read it through `kindOf`. */
  onlyCompacts?: true;
  maxIterations: number;
  onMaxIterations: 'error' | 'answer';
}

/** What the caller asked for, before any agent had its say. The next agent's spec is made from it. */
export interface Carried {
  settings: RunSettings;
  addedTools?: ClientTool[];
  /** The one that the conversation's settings name. */
  usualAgent?: string;
}

/** The request of a run that may be queued. A run ahead of it may hand off, so it is resolved again when its turn comes. */
export interface Provisional {
  request: RunSettings;
  addedTools?: ClientTool[];
}

/** How a run goes on after a handoff. */
export interface AgentChange {
  spec: RunSpec;
  /** What the model reads in place of all so far, where the new agent does not take the caller's messages as they are. */
  history?: InternalMessage[];
  /** The same for the messages that have yet to join. */
  joining?: Message[];
}

/** A `chat` answers messages. A `compaction` summarises its conversation, and does nothing else. */
export type RunKind = 'chat' | 'compaction';

export const kindOf = ({ spec }: RunStart): RunKind => (spec.onlyCompacts ? 'compaction' : 'chat');

/** What ties a run to the request that started it, for logs and traces. */
export interface RunOrigin {
  requestId: string;
  traceparent?: string;
}

/** What is kept of a request in another protocol, whose client posts its whole history each time. */
export interface Asked {
  /** Of the whole request, by which a repeat of it is known. */
  hash: string;
  /** Of its messages. The next request begins with the same, unless the client has rewritten them. */
  history: { length: number; hash: string };
  /** For the next request to fall back on. */
  settings?: RunSettings;
  /** What its protocol needs of it to show the leg again later. */
  echo?: JsonObject;
}

/** A request of another protocol that continues a run, and so begins its next leg. */
export interface LegRequest {
  type: 'request';
  at: number;
  asked: Asked;
  /** Absent where nothing in it has changed. */
  spec?: RunSpec;
  toolChoice?: RunSpec['toolChoice'];
  /** What the model reads from now on, in place of all before the run's message `from`. */
  rewrite?: { replacement: InternalMessage[]; from: number };
  /** What came after the results. */
  messages?: Message[];
}

export interface RunStart {
  type: 'run.started';
  format: number;
  owner: string;
  claims?: JsonObject;
  /** Those that the caller brought. The config's are looked up each time, and `Roles.ofRun` says what none mean. */
  roles?: string[];
  origin?: RunOrigin;
  spec: RunSpec;
  /** It has the server's own messages too, where the run goes on from a point of another. */
  input: InternalMessage[];
  asked?: Asked;
  /** The run refers to its history there, and does not copy it. */
  conversation?: { id: string; parentId?: string };
  provisional?: Provisional;
  metadata?: JsonObject;
  parent?: Parent;
}

/** A child's place in its tree. */
export interface Parent {
  runId: string;
  rootId: string;
  /** Of the child. A root's is 1. */
  depth: number;
  /** The root's. */
  conversationId?: string;
  /** For each ancestor that has a budget, how many tokens all its descendants may come to. */
  budgets: { runId: string; tokens: number }[];
  /** Callers may see neither the task nor the result, so to them the child does not exist. */
  hidden?: true;
}

/** What a child tells its parent: all that has changed since it last did. */
export interface Report {
  type: 'report';
  runId: string;
  /** Of its model calls, and its descendants'. */
  costs?: Cost[];
  calls?: ReportedCall[];
  progress?: Progress;
  /** It and all its descendants stand still until one of those calls has an answer. */
  isPaused?: true;
  /** It has ended. */
  result?: CallResult;
  /** It never started. */
  isRefused?: true;
}

/** A call that waits, or once did, in a child or further down. */
export interface ReportedCall {
  /** In the child that reports it. */
  step: number;
  /** The run that has made it. It is `hidden` where any call on the way down to it is. */
  origin: { runId: string; step: number; agent?: string; hidden?: true };
  name: string;
  arguments: string;
  hidden?: true;
  wait: Wait;
  earlierWaits?: number;
  approval?: GivenApproval;
  replied?: { by?: string };
  result?: CallResult;
}

/** `wait` is how many waits came before it. */
export interface GivenApproval {
  role: string | undefined;
  isEdit: boolean;
  wait: number;
}

export type Cost = Pick<Attempt, 'tokens' | 'cost' | 'estimated'>;

export interface RunFailure {
  code: RunError['code'];
  message: string;
  retryable: boolean;
  /** How long the provider asked to be left alone. */
  retryAfterMs?: number;
  requestId?: string;
  /** The provider's content filter refused the prompt. */
  filtered?: true;
}

export type Outcome = { reason: Exclude<Done['stop_reason'], 'paused'> } | { failure: RunFailure };

/** One attempt at a model call, however it ended. */
export interface Attempt {
  model: string;
  tokens: TokenCounts;
  estimated?: true;
  requestId?: string;
  cost?: number;
  error?: ProviderErrorCode;
  durationMs: number;
  firstTokenMs?: number;
  /** Earlier releases did not note it, and pay it no heed. */
  sent?: Sent;
  /** The steps that were still open, and what they held. */
  open: { step: number; content: string }[];
}

/** What an attempt's request had that the fold up to it does not say. No change of the run depends on it. */
export interface Sent {
  /** By which a request that is made again is known to be the same. */
  shape: number;
  /** Later items came while the model was answering. */
  inboxRead: number;
  /** The hash of each definition, or its place among the caller's tools. Absent where they are the same as last time. */
  tools?: (string | number)[];
  /** The hash of the config's options and hosted tools. */
  extras?: string;
  /** Absent for `auto`. */
  toolChoice?: ModelRequest['toolChoice'];
  /** The model's, by which results and files were cut. */
  window?: number;
  /** How many messages of the conversation were read, if not all. */
  onlyLast?: number;
  notes?: string[];
  /** The deferred tools whose posted calls were given as calls of `use_tool`. */
  wrapped?: string[];
  /** It asked for a summary: at the end of the run's own prompt, or else of this piece of a transcript. */
  summary?: { guidance?: string; isInPlace?: true; piece?: number };
}

/** What is kept of a whole answer, beside its steps. */
export interface Completion {
  finish: ModelOutcome['finish'];
  state?: ProviderState;
  summaryId?: string;
  notes?: string[];
}

/** The entries that end a driver's work. They are written only if the inbox is empty. */
export type Settlement =
  | { type: 'run.paused'; expiresAt: number }
  /** It has nothing to do until a child reports. To callers it is still running. */
  | { type: 'run.waiting'; wakeAt?: number }
  | {
      type: 'run.ended';
      outcome: Outcome;
      /** It was stopped in its conversation's queue, so its input never became messages there. */
      missedTurn?: true;
    };

export type Entry =
  | RunStart
  | { type: 'run.recovered'; handedOver?: true }
  | { type: 'run.stopping'; outcome: Outcome }
  /** From a node that ends the run without loading it, and so cannot name what is open. */
  | { type: 'run.given_up' }
  | { type: 'inbox.read'; item: InboxItem }
  | { type: 'messages.joined' }
  | { type: 'notice'; code: string; content: string }
  | { type: 'text.opened'; kind: 'thinking' | 'text' }
  | { type: 'text.closed'; step: number; content: string }
  | { type: 'call.opened'; id: string; name: string; hidden?: true }
  | { type: 'call.unwrapped'; step: number; name: string; arguments: string }
  | { type: 'text.mended'; step: number; content: string }
  | { type: 'text.cited'; step: number; sources: Source[] }
  | { type: 'hosted.opened'; id: string; name: string }
  | { type: 'hosted.finished'; id: string; result: HostedResult }
  | ({ type: 'model.directed' } & Direction)
  | ({ type: 'model.finished'; attempt: Attempt } & Completion)
  /** A whole answer has come, and waits for `afterModelCall`. Only its cost is logged. */
  | { type: 'answer.held'; attempt: Attempt; finish: ModelOutcome['finish'] }
  | ({ type: 'answer.passed'; open: Attempt['open'] } & Completion)
  | { type: 'answer.rejected'; feedback: string }
  /** A hook's words stand in for an answer. */
  | { type: 'answer.denied'; text: string }
  | { type: 'model.stopped'; attempt: Attempt }
  | { type: 'model.discarded'; attempt: Attempt }
  | { type: 'model.switched'; model: string; failed: boolean }
  | { type: 'context.overflowed'; window: number }
  | { type: 'media.dropped'; scope?: DropScope }
  | { type: 'unanswered.dropped' }
  /** The `text` is left out where a hook has yet to pass it. */
  | { type: 'summary.attempted'; attempt: Attempt; text?: string }
  | { type: 'summary.failed' }
  | { type: 'history.compacted'; replacement: InternalMessage[]; keeps: number; readAll?: true }
  | { type: 'output.accepted' }
  | { type: 'output.rejected'; problems: string }
  | { type: 'tools.withdrawn'; names: string[] }
  | ({ type: 'tools.changed' } & Pick<RunSpec, 'tools' | 'search' | 'signIns' | 'toolInstructions'>)
  | ({ type: 'agent.changed' } & AgentChange)
  /** The turn of a provisional run has come. Without a `spec`, it stays as it was admitted. */
  | ({ type: 'agent.confirmed' } & Partial<AgentChange>)
  | { type: 'search.narrowed'; patterns: string[] }
  | { type: 'call.hidden'; step: number }
  | { type: 'call.rewritten'; step: number; arguments: string }
  | { type: 'call.waiting'; step: number; wait: Wait; arguments: string }
  | { type: 'call.started'; step: number; repeatable: boolean; inheritedKey?: string }
  | ({ type: 'call.suspended'; step: number; wait: Wait } & Suspended)
  /** The tool has read its callback token, and so may have given it to someone. */
  | { type: 'call.addressed'; step: number }
  | { type: 'call.deferred'; step: number; expiresAt: number; durationMs?: number }
  | { type: 'call.delegated'; step: number; runId: string }
  | { type: 'child.cancelled'; step: number }
  | { type: 'call.progressed'; step: number; progress: Progress }
  | { type: 'call.finished'; step: number; result: CallResult }
  | Settlement;

/** An entry with the time at which it was made. If the clock has been set since the one before, also the time between them. */
export type Logged<Kind = Entry> = Kind & { at: number; elapsedMs?: number };

export type LoggedAs<Type extends Entry['type']> = Logged<Extract<Entry, { type: Type }>>;

/** What anyone but the run's driver has to say to it. `roles` are those of the owner's token, which may be a newer one. */
export type InboxItem =
  | { type: 'cancel' }
  /** To a descendant's call, whose waits can also end from below, an answer says which `wait` it is for. */
  | { type: 'answer'; step: number; reply: Reply; by?: string; roles?: string[]; wait?: number }
  | Report
  | { type: 'roles'; roles?: string[] }
  /** Something has fallen due in a run that waits for its children. */
  | { type: 'wake' }
  /** Unlike an answer, it may come before its call waits. */
  | { type: 'callback'; step: number; reply: Reply }
  | { type: 'resume'; message?: string; toolChoice?: RunSpec['toolChoice']; roles?: string[] }
  | { type: 'steer'; messages: Message[] }
  | { type: 'add'; added?: Additions; messages?: Message[] }
  | LegRequest
  /** Comes before a request whose spec needs a later format than the run has had. */
  | { type: 'format'; format: number }
  | { type: 'undo' };

/** What a call needs from outside: before its tool starts, or because the tool has asked or deferred. */
export type Wait = ({ kind: 'approval' | 'client_tool' | 'callback' } | Question) & {
  expiresAt: number;
  /** Who may approve, if not the owner. */
  role?: string;
};

/** How a tool that has started was left when its call began to wait. */
export interface Suspended {
  /** What the tool gets back when it runs again. */
  state?: unknown;
  hearsRefusal?: boolean;
  /** Of a wait for a sign-in: the grant that was not enough. */
  refusedGrant?: string;
  /** Its work is still open in the process that began it, and cannot go on anywhere else. */
  isHeld?: true;
  /** How long it has worked so far. */
  durationMs: number;
}

/** How a wait ended. */
export type Reply =
  | { type: 'approved'; arguments?: string }
  /** What is `dismissed` was closed without a choice. */
  | { type: 'denied'; reason?: string; dismissed?: true }
  | { type: 'result'; result: unknown; success: boolean; attachments?: Attachment[] }
  | { type: 'expired' }
  /** The tool has taken its question back. */
  | { type: 'withdrawn' };
