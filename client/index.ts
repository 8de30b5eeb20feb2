import type { Me } from '../src/protocol/admin.ts';
import type { Callback, CallbackReceipt } from '../src/protocol/callbacks.ts';
import type { ChatRequestInput, StreamMode } from '../src/protocol/chat-request.ts';
import type { Connection, SignIn } from '../src/protocol/connections.ts';
import type { Accepted, Done, RunStatus } from '../src/protocol/events.ts';
import type { FileForm, FileInfo } from '../src/protocol/files.ts';
import type { Page, Paging } from '../src/protocol/pages.ts';
import type {
  AgentListing,
  Conversation,
  ConversationListing,
  ConversationPatch,
  Feedback,
  ModelListing,
  RunListing,
  RunRecord,
  StoredMessage,
  ToolListing,
} from '../src/protocol/resources.ts';
import type { OwnUsage, OwnUsageOptions } from '../src/protocol/usage.ts';
import { adminClient } from './admin.ts';
import { readExport } from './export.ts';
import { type ClientOptions, json, pathOf, send, withIdempotencyKey } from './http.ts';
import { retryWhileUnavailable } from './retry.ts';
import { Run, type RunOptions } from './run.ts';

export type { AdminRun, Approval, FailingWebhook, Health, Me, ModelCall, Span } from '../src/protocol/admin.ts';
export type { ChatRequestInput as ChatRequest } from '../src/protocol/chat-request.ts';
export type { Connection } from '../src/protocol/connections.ts';
export type { Done, Pending, RunEvent, Source, Step, StepDelta, Usage } from '../src/protocol/events.ts';
export type { ExportLine } from '../src/protocol/export.ts';
export type { FileInfo } from '../src/protocol/files.ts';
export type { Message } from '../src/protocol/messages.ts';
export type {
  AgentListing,
  Conversation,
  ConversationListing,
  Feedback,
  ModelListing,
  RunListing,
  RunRecord,
  StoredMessage,
  ToolListing,
} from '../src/protocol/resources.ts';
export type { Overview, Totals, UsageRow } from '../src/protocol/usage.ts';
export { StepstreamError } from './errors.ts';
export type { ClientOptions } from './http.ts';
export type { Run, RunState } from './run.ts';

type Request = Omit<ChatRequestInput, 'stream'>;
type Keyed = { idempotencyKey?: string };
type WithFiles = { files?: FileForm };
type OnBranch = Paging & WithFiles & { leaf?: string };

export type Client = ReturnType<typeof createClient>;

export function createClient(options: ClientOptions = {}) {
  const get = <Reply>(segments: string[], query?: object) => json<Reply>(options, { path: pathOf(segments, query) });
  const act = <Reply>(method: string, segments: string[], body?: object) =>
    json<Reply>(options, { method, path: pathOf(segments), body });
  const all = async <Item>(kind: string) => (await get<Page<Item>>([kind])).data;

  /** Resolves once the run is stored, and does not follow it. */
  function chat(request: Request & { background: true }, run?: Keyed): Promise<Accepted>;
  /** Starts a run at once. */
  function chat(request: Request, run?: RunOptions & Keyed): Run;
  function chat(request: Request, run: RunOptions & Keyed = {}): Run | Promise<Accepted> {
    const headers = withIdempotencyKey(run.idempotencyKey ?? new Headers(options.headers).get('idempotency-key'));
    const call = { method: 'POST', path: '/chat', body: { ...request, stream: !request.background }, headers };
    if (!request.background) return new Run(options, call, { stream_mode: request.stream_mode }, run);
    if (run.tools) throw new TypeError('chat takes background or tools, not both.');
    return retryWhileUnavailable(() => json<Accepted>(options, call), options.giveUpAfterMs);
  }

  return {
    chat,
    /** Joins a run, from its start. With `wait` it stays through pauses, so there is none at which to run client tools. */
    follow(runId: string, { tools, ...query }: RunOptions & { wait?: boolean; stream_mode?: StreamMode } = {}): Run {
      if (tools && query.wait) throw new TypeError('follow takes wait or tools, not both.');
      const run = new Run(options, { path: pathOf(['runs', runId, 'events'], query) }, query, { tools });
      run.state = { ...run.state, runId };
      return run;
    },
    /** Gives a deferred call its result. The token is its tool's `context.callbackToken`, and needs no key beside it. */
    callback: (token: string, body: Callback) =>
      retryWhileUnavailable(
        () => json<CallbackReceipt>(options, { method: 'POST', path: pathOf(['callbacks'], { token }), body }),
        options.giveUpAfterMs,
      ),
    runs: {
      list: (query?: Paging & { status?: RunStatus; conversation_id?: string; parent_run_id?: string }) =>
        get<Page<RunListing>>(['runs'], query),
      get: (id: string, query?: WithFiles) => get<RunRecord>(['runs', id], query),
      delete: (id: string) => act<void>('DELETE', ['runs', id]),
      setFeedback: (id: string, feedback: Feedback) => act<Feedback>('PUT', ['runs', id, 'feedback'], feedback),
      deleteFeedback: (id: string) => act<void>('DELETE', ['runs', id, 'feedback']),
      /** A token with which an `EventSource` can follow the run. */
      token: (id: string) => act<{ token: string; expires_at: string }>('POST', ['runs', id, 'token']),
    },
    conversations: {
      /** With `q`, a search. Its page may be empty and still have a `next_cursor`. */
      list: (query?: Paging & { q?: string }) => get<Page<ConversationListing>>(['conversations'], query),
      get: (id: string) => get<Conversation>(['conversations', id]),
      update: (id: string, patch: ConversationPatch) => act<Conversation>('PATCH', ['conversations', id], patch),
      delete: (id: string) => act<void>('DELETE', ['conversations', id]),
      messages: (id: string, query?: OnBranch) => get<Page<StoredMessage>>(['conversations', id, 'messages'], query),
      runs: (id: string, query?: OnBranch) => get<Page<RunRecord>>(['conversations', id, 'runs'], query),
      cancel: (id: string) => act<{ run_ids: string[] }>('POST', ['conversations', id, 'cancel']),
      /** It takes as long as the model does, so it has no timeout. */
      compact: (id: string) =>
        json<Done>(options, { method: 'POST', path: pathOf(['conversations', id, 'compact']), signal: undefined }),
    },
    files: {
      /** Takes a `File`, or a `Blob` with a name. It lasts as long as the network makes it, so it has no timeout. */
      upload(
        file: Blob & { name?: string },
        { name = file.name, signal }: { name?: string; signal?: AbortSignal } = {},
      ) {
        // In a form, a JSON file gets past the body parsers of a server that ours is mounted in.
        const body = new FormData();
        body.set('file', file);
        return json<FileInfo>(options, { method: 'POST', path: pathOf(['files'], { name }), body, signal });
      },
      list: (query?: Paging) => get<Page<FileInfo>>(['files'], query),
      get: (id: string) => get<FileInfo>(['files', id]),
      /** Read it with `blob()`, `text()` or `body`. */
      content: (id: string) => send(options, { path: pathOf(['files', id, 'content']) }),
      delete: (id: string) => act<void>('DELETE', ['files', id]),
    },
    connections: {
      list: () => all<Connection>('connections'),
      /** Gives the address at which the user signs in. */
      begin: (name: string) => act<SignIn>('POST', ['connections', name]),
      /** Takes the address that the browser came back to. */
      finish: (url: string | URL) => act<Connection>('POST', ['oauth', 'callback'], { url }),
      delete: (name: string) => act<void>('DELETE', ['connections', name]),
    },
    tools: () => all<ToolListing>('tools'),
    models: () => all<ModelListing>('models'),
    agents: () => all<AgentListing>('agents'),
    me: () => get<Me>(['me']),
    admin: adminClient(options),
    usage: (query?: OwnUsageOptions) => get<OwnUsage>(['usage'], query),
    /** All that the caller has, a line at a time. The loop over the lines throws unless the export is whole. */
    exportOwner: () => readExport(options, { path: pathOf(['owner', 'export']) }),
    /** Cancels and deletes all of the caller's runs, conversations and files. That can take long, so it has no timeout. */
    deleteOwner: () => json<void>(options, { method: 'DELETE', path: '/owner', signal: undefined }),
  };
}
