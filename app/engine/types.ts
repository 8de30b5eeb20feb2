import type { Me } from '../../src/protocol/admin.ts';
import type { Callback, CallbackReceipt } from '../../src/protocol/callbacks.ts';
import type { ChatRequestInput } from '../../src/protocol/chat-request.ts';
import type { Connection, SignIn } from '../../src/protocol/connections.ts';
import type { Accepted, Done, RunEvent, RunStatus } from '../../src/protocol/events.ts';
import type { ExportLine } from '../../src/protocol/export.ts';
import type { FileForm, FileInfo } from '../../src/protocol/files.ts';
import type { Page, Paging } from '../../src/protocol/pages.ts';
import type {
  AgentListing,
  Conversation,
  ConversationListing,
  ConversationPatch,
  Effect,
  Feedback,
  ModelListing,
  RunListing,
  RunRecord,
  StoredMessage,
  ToolListing,
} from '../../src/protocol/resources.ts';
import type { ResumeRequestInput } from '../../src/protocol/resume-request.ts';
import type { OwnUsage, OwnUsageOptions } from '../../src/protocol/usage.ts';
import type { ZodLike } from '../../tools/function-tool.ts';
import type { AdminEngine } from './admin.ts';
import type { CallOptions } from './calls.ts';

/** The data of `done`. A run that has paused, or was stopped, has no `output`. */
export type Result<Output> = Omit<Done, 'output'> & { output?: Output };

type EventOf<Output> = Exclude<RunEvent, { event: 'done' }> | { event: 'done'; id?: string; data: Result<Output> };

/** A run's events, as the SSE stream has them. Leaving the loop early is a disconnect. */
export interface RunStream<Output = unknown> extends AsyncIterable<EventOf<Output>> {
  runId: string;
  /** The run's ending or next pause. Rejects with a `StepstreamError` if the run fails. */
  result(): Promise<Result<Output>>;
}

export type EngineRequest<Output> = Omit<ChatRequestInput, 'response_schema'> & {
  /** A zod schema, which also types `output`, or a JSON Schema. */
  response_schema?: ZodLike<Output> | ChatRequestInput['response_schema'];
};

type ListOptions = CallOptions & Paging;
type WithFiles = CallOptions & { files?: FileForm };
type OnBranch = ListOptions & WithFiles & { leaf?: string };

/** The routes, as methods. What a route would refuse, its method throws as a `StepstreamError` with the same `code`. */
export interface Engine {
  /** Resolves once the run is stored. */
  chat(request: EngineRequest<unknown> & { background: true }, options?: CallOptions): Promise<Accepted>;
  chat<Output = unknown>(request: EngineRequest<Output>, options?: CallOptions): Promise<RunStream<Output>>;
  resume(runId: string, request: ResumeRequestInput & { background: true }, options?: CallOptions): Promise<Accepted>;
  resume(runId: string, request?: ResumeRequestInput, options?: CallOptions): Promise<RunStream>;
  follow(runId: string, options?: CallOptions & { lastEventId?: string; wait?: boolean }): Promise<RunStream>;
  cancel(runId: string, options?: CallOptions): Promise<void>;
  /** Withdraws the last iteration of a paused run. Returns the calls that had already run. */
  undo(runId: string, options?: CallOptions): Promise<Effect[]>;
  /** Gives a deferred call its result. The token is its tool's `context.callbackToken`. */
  callback(token: string, body: Callback): Promise<CallbackReceipt>;
  runs: {
    list(
      options?: ListOptions & { status?: RunStatus; conversation_id?: string; parent_run_id?: string },
    ): Promise<Page<RunListing>>;
    get(id: string, options?: WithFiles): Promise<RunRecord>;
    delete(id: string, options?: CallOptions): Promise<void>;
    setFeedback(id: string, feedback: Feedback, options?: CallOptions): Promise<Feedback>;
    deleteFeedback(id: string, options?: CallOptions): Promise<void>;
    /** A token with which a browser's `EventSource` can follow the run. */
    token(id: string, options?: CallOptions): Promise<{ token: string; expires_at: string }>;
  };
  conversations: {
    list(options?: ListOptions & { q?: string }): Promise<Page<ConversationListing>>;
    get(id: string, options?: CallOptions): Promise<Conversation>;
    update(id: string, patch: ConversationPatch, options?: CallOptions): Promise<Conversation>;
    delete(id: string, options?: CallOptions): Promise<void>;
    messages(id: string, options?: OnBranch): Promise<Page<StoredMessage>>;
    runs(id: string, options?: OnBranch): Promise<Page<RunRecord>>;
    cancel(id: string, options?: CallOptions): Promise<{ run_ids: string[] }>;
    compact(id: string, options?: CallOptions): Promise<Done>;
  };
  files: {
    upload(data: Uint8Array | AsyncIterable<Uint8Array>, options: CallOptions & { name: string }): Promise<FileInfo>;
    list(options?: ListOptions): Promise<Page<FileInfo>>;
    get(id: string, options?: CallOptions): Promise<FileInfo>;
    content(id: string, options?: CallOptions): Promise<AsyncIterable<Uint8Array>>;
    delete(id: string, options?: CallOptions): Promise<void>;
  };
  connections: {
    list(options?: CallOptions): Promise<Connection[]>;
    /** Gives the address at which the owner signs in. */
    begin(name: string, options?: CallOptions): Promise<SignIn>;
    /** Takes the address that the browser came back to. `owner` must be whoever that browser's user is. */
    finish(url: string | URL, options?: CallOptions): Promise<Connection>;
    delete(name: string, options?: CallOptions): Promise<void>;
  };
  tools(options?: CallOptions): Promise<ToolListing[]>;
  models(options?: CallOptions): Promise<ModelListing[]>;
  agents(options?: CallOptions): Promise<AgentListing[]>;
  me(options?: CallOptions): Promise<Me>;
  admin: AdminEngine;
  usage(options?: CallOptions & OwnUsageOptions): Promise<OwnUsage>;
  /** All that an owner has, a line at a time. */
  exportOwner(options?: CallOptions): Promise<AsyncIterable<ExportLine>>;
  /** Cancels and deletes all of an owner's runs, conversations, files and sign-ins. */
  deleteOwner(options?: CallOptions): Promise<void>;
  close(): Promise<void>;
}
