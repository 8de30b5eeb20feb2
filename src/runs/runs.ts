import { createHash } from 'node:crypto';
import type { ModelCatalog } from '../model/catalog.ts';
import type { ChatRequest } from '../protocol/chat-request.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { RunRecord } from '../protocol/resources.ts';
import type { RunStore } from '../store/run-store.ts';
import { newId } from '../support/ids.ts';
import { canonicalJson } from '../support/json.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import { LOG_FORMAT, type Logged, type RunStart } from './entries.ts';
import type { Feed } from './feed.ts';
import { type Feeds, noSuchRun } from './feeds.ts';
import { Reader, type ReadOptions } from './reader.ts';
import { recordOf } from './record.ts';
import { resolveInput, resolveSpec } from './resolve.ts';
import { initialState } from './state.ts';
import type { Worker } from './worker.ts';

export interface Caller {
  owner: string;
}

export interface RunsOptions {
  store: RunStore;
  feeds: Feeds;
  worker: Worker;
  models: ModelCatalog;
  tools: ToolRegistry;
}

/** What a caller can do with runs. */
export class Runs {
  private readonly parts: RunsOptions;

  constructor(parts: RunsOptions) {
    this.parts = parts;
  }

  async start(
    caller: Caller,
    request: ChatRequest,
    options: ReadOptions & { idempotencyKey?: string },
  ): Promise<Reader> {
    const { store, feeds, worker, models, tools } = this.parts;
    const { owner } = caller;
    const id = newId();
    const input = resolveInput(request);
    const spec = resolveSpec(request, models, tools);
    const start: Logged<RunStart> = { type: 'run.started', format: LOG_FORMAT, owner, spec, input, at: Date.now() };
    const key =
      options.idempotencyKey === undefined ? undefined : { key: options.idempotencyKey, hash: hashOf(request) };
    const earlier = await store.create({ id, node: worker.node, start, key });
    if (earlier) {
      if (earlier.hash === key?.hash) return this.follow(caller, earlier.runId, options);
      throw new Refusal('idempotency_mismatch', 'This Idempotency-Key was used for a request with another body.');
    }
    const feed = feeds.adopt(initialState(id, start));
    const reader = new Reader(feed, options);
    worker.drive(feed, { epoch: 1, recovered: false });
    return reader;
  }

  follow(caller: Caller, id: string, options: ReadOptions): Promise<Reader> {
    return this.use(caller, id, (feed) => {
      if ((options.after ?? 0) > feed.state.changes.length) {
        throw new Refusal(
          'invalid_request',
          'Last-Event-ID is ahead of this run. Leave it out to read from the start.',
        );
      }
      return new Reader(feed, options);
    });
  }

  read(caller: Caller, id: string): Promise<RunRecord> {
    return this.use(caller, id, recordOf);
  }

  /** Returns once the cancel is stored. The run's stream tells when it has taken effect. */
  cancel(caller: Caller, id: string): Promise<void> {
    return this.use(caller, id, async ({ state }) => {
      if (state.ended) return;
      await this.parts.store.post(id, [{ item: { type: 'cancel' }, key: 'cancel' }]);
      await this.parts.worker.wake(id);
    });
  }

  private use<T>(caller: Caller, id: string, work: (feed: Feed) => T | Promise<T>): Promise<T> {
    return this.parts.feeds.use(id, (feed) => {
      if (feed.state.owner !== caller.owner) throw noSuchRun(id);
      return work(feed);
    });
  }
}

const hashOf = (body: unknown) => createHash('sha256').update(canonicalJson(body)).digest('base64');
