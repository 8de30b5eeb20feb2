import type { ChatRequest, ClientTool } from '../protocol/chat-request.ts';
import { type RunStatus, runStatusSchema } from '../protocol/events.ts';
import { type Page, type PageQuery, pageOf } from '../protocol/pages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { RunListing, RunRecord } from '../protocol/resources.ts';
import { busyWithAnother } from '../store/eraser.ts';
import { CANCEL } from '../store/inbox-store.ts';
import { type Caller, idempotencyKey, isAwaited, useRun } from './caller.ts';
import { launch } from './launch.ts';
import type { Parts } from './parts.ts';
import { Reader, type ReadOptions } from './reader.ts';
import { listingOf, recordOf, statusOf } from './record.ts';
import { resolveInput, resolveSpec } from './resolve.ts';

/** How long a cancel waits to see the run end. It takes longer only where the run's node has died. */
const CANCEL_WAIT_MS = 2000;

export type RequestOptions = ReadOptions & { idempotencyKey?: string };

/** What other protocols need to say, and a request cannot. */
export interface StartOptions extends RequestOptions {
  addedTools?: ClientTool[];
  unattended?: boolean;
  /** A name of the caller's by which `latest` finds the run. */
  label?: string;
}

/** Starting, reading and stopping runs. */
export class Runs {
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  async start(caller: Caller, request: ChatRequest, options: StartOptions): Promise<Reader> {
    const { store, agents, roles } = this.parts;
    const { conversation_id: id, parent_message_id: parentId, metadata } = request;
    const input = resolveInput(request);
    const key = idempotencyKey(caller, options.idempotencyKey, request);
    // A repeat must find its run even if the request could no longer start one.
    const earlier = key && (await store.inbox.earlier(key));
    if (earlier) return this.follow(caller, earlier.runId, options);
    const stored = id === undefined ? undefined : await store.conversations.find(caller.owner, id);
    const allowed = roles.permissions(caller);
    const spec = await resolveSpec(
      agents.addTools(agents.merge(request, stored?.settings ?? {}, input, caller, allowed), options.addedTools),
      this.parts,
      allowed,
    );
    if (options.unattended) Object.assign(spec, { unattended: true, stepMode: undefined });
    const conversation = id === undefined ? undefined : { id, parentId };
    return launch(
      this.parts,
      caller,
      { spec, input, conversation, metadata },
      { ...options, key, ifBusy: request.if_busy },
    );
  }

  follow(caller: Caller, id: string, options: ReadOptions): Promise<Reader> {
    return useRun(
      this.parts.feeds,
      caller,
      id,
      (feed) => {
        if ((options.after ?? 0) > feed.state.changes.length) {
          throw new Refusal(
            'invalid_request',
            'Last-Event-ID is ahead of this run. Leave it out to read from the start.',
          );
        }
        return new Reader(feed, options);
      },
      isAwaited,
    );
  }

  read(caller: Caller, id: string): Promise<RunRecord> {
    return useRun(this.parts.feeds, caller, id, recordOf, isAwaited);
  }

  /** The id of the caller's newest run with this label, unless that run has ended. */
  latest({ owner }: Caller, label: string): Promise<string | undefined> {
    return this.parts.store.runs.latestUnfinished(owner, label);
  }

  async list(
    caller: Caller,
    query: PageQuery & { status?: RunStatus; conversation_id?: string },
  ): Promise<Page<RunListing>> {
    const { store, feeds } = this.parts;
    const { owner } = caller;
    const { limit, cursor, status, conversation_id } = query;
    const conversation =
      conversation_id === undefined ? undefined : await store.conversations.find(owner, conversation_id);
    if (conversation_id !== undefined && !conversation) return { data: [], next_cursor: null };
    const statuses: RunStatus[] = status ? [status] : runStatusSchema.options;
    const ids = await store.runs.list({
      owner,
      statuses,
      conversation: conversation?.key,
      before: cursor,
      limit: limit + 1,
    });
    const includesAwaited = !conversation && statuses.includes('paused');
    const awaited = includesAwaited
      ? await store.runs.waitingFor(caller.roles ?? [], { before: cursor, limit: limit + 1 })
      : [];
    const page = pageOf([...new Set([...ids, ...awaited])].sort().reverse(), limit, (id) => id);
    return { ...page, data: await feeds.viewEach(page.data, listingOf) };
  }

  /** Returns the run's status once it has ended, so that its conversation is free by then. */
  cancel(caller: Caller, id: string): Promise<RunStatus> {
    return useRun(this.parts.feeds, caller, id, async (feed) => {
      if (feed.state.ended) return statusOf(feed);
      feed.notePosted(await this.parts.store.inbox.post(id, [CANCEL]));
      const reader = new Reader(feed, { after: feed.committed });
      const timer = setTimeout(() => reader.close(), CANCEL_WAIT_MS);
      await reader.ending();
      clearTimeout(timer);
      return statusOf(feed);
    });
  }

  async delete(caller: Caller, id: string): Promise<void> {
    const { store, feeds } = this.parts;
    const { state, queued } = await useRun(feeds, caller, id, (feed) => feed);
    // Asked before the cancel, so that a refusal changes nothing.
    const conversation =
      state.conversation &&
      !state.ended &&
      !queued &&
      (await store.conversations.find(state.owner, state.conversation.id));
    const [other] = conversation ? await store.conversations.unfinishedRuns(conversation.key) : [];
    if (other && other !== id) throw busyWithAnother(other);
    await this.cancel(caller, id);
    await store.eraser.deleteRun(id);
  }
}
