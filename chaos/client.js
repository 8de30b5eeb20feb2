import { setTimeout as sleep } from 'node:timers/promises';
import { HEARTBEAT_MS } from './cluster.js';
import { apply, eventsOf, streamedField } from './events.js';

const SILENCE_MS = 4 * HEARTBEAT_MS;
const RETRY_MS = 100;

/** Sees one run to its end through nginx, as a careful client would: with a key, a last id, and patience. */
export class Client {
  steps = [];
  /** Steps whose deltas did not add up to the start of their final text. */
  garbled = [];
  /** The steps that the run has paused for. */
  asked = new Set();
  drops = 0;
  requests = 0;
  runId;
  lastId;
  /** The id of the last pause, after which more is to come. */
  pausedAt;
  ending;
  /** Why it gave up, or last had to try again. */
  trouble;

  constructor({ nginx, headers }, plan, { random, dropShare = 0, forgetful = false }) {
    Object.assign(this, { nginx, plan, random, dropShare, forgetful });
    this.headers = { ...headers, 'x-on-behalf-of': plan.user };
  }

  async run(deadline) {
    const { name, agent, conversation, approve, cancelAfterMs } = this.plan;
    if (cancelAfterMs !== undefined) this.cancel(cancelAfterMs, deadline);
    await this.follow(deadline, '/chat', { message: name, agent, conversation_id: conversation });
    while (this.ending?.stop_reason === 'paused') {
      this.pausedAt = this.lastId;
      const fresh = this.ending.pending.filter(({ step_id }) => !this.asked.has(step_id));
      for (const { step_id } of fresh) this.asked.add(step_id);
      const answers = fresh.filter(({ kind }) => kind === 'approval').map(({ step_id }) => ({ step_id, approve }));
      if (answers.length > 0) await this.follow(deadline, `/runs/${this.runId}/resume`, { answers });
      else await this.follow(deadline);
    }
  }

  async cancel(afterMs, deadline) {
    while (!this.runId && !deadline.aborted) await sleep(RETRY_MS);
    await sleep(afterMs);
    const url = `${this.nginx.url}/runs/${this.runId}/cancel`;
    while (!deadline.aborted) {
      const init = { method: 'POST', headers: this.headers, signal: AbortSignal.timeout(SILENCE_MS) };
      const response = await this.nginx.fetch(url, init).catch(() => undefined);
      if (response?.status < 500) return;
      await sleep(RETRY_MS);
    }
  }

  /** Posts until the request, if there is one, is acknowledged, and then follows the run until it ends or pauses. */
  async follow(deadline, path, body) {
    const key = `${this.plan.name} ${this.asked.size}`;
    const post = { method: 'POST', headers: { 'idempotency-key': key }, body: JSON.stringify(body) };
    this.ending = undefined;
    this.acknowledged = !path;
    while (!deadline.aborted) {
      const isOver = await (this.acknowledged ? this.read(`/runs/${this.runId}/events`) : this.read(path, post));
      if (isOver) return;
      await sleep(RETRY_MS);
    }
  }

  /** One connection. False if another is needed. */
  async read(path, init = {}) {
    this.requests++;
    const connection = new AbortController();
    const silence = setTimeout(() => connection.abort(), SILENCE_MS);
    let eventsLeft = this.random.chance(this.dropShare) ? this.random.below(15) : Infinity;
    try {
      const headers = { ...this.headers, ...init.headers, ...(this.lastId && { 'last-event-id': this.lastId }) };
      const response = await this.nginx.fetch(this.nginx.url + path, { ...init, headers, signal: connection.signal });
      if (response.status !== 200) {
        this.trouble = `${path} answered ${response.status}: ${await response.text()}`;
        if (response.status === 204) return this.lastId !== this.pausedAt;
        // A cancel has come before the answers.
        const isOvertaken = response.status === 409 && this.plan.cancelAfterMs !== undefined;
        this.acknowledged ||= isOvertaken;
        return response.status < 500 && !isOvertaken;
      }
      this.acknowledged = true;
      this.runId = response.headers.get('x-run-id');
      for await (const event of eventsOf(response, () => silence.refresh())) {
        if (eventsLeft-- === 0) {
          this.drops++;
          if (this.forgetful) this.lastId = event.id ?? this.lastId;
          return false;
        }
        this.take(event);
      }
    } catch (error) {
      this.trouble = error.message;
    } finally {
      clearTimeout(silence);
      connection.abort();
    }
    return this.ending !== undefined;
  }

  take({ id, event, data }) {
    this.lastId = id ?? this.lastId;
    if (event !== 'process_step') {
      // An error without an id is no ending: the run goes on.
      if (id) this.ending = data;
      return;
    }
    const { step } = data;
    const held = this.steps[step.index];
    const field = streamedField(step);
    if (step.delta !== undefined && held?.status !== 'streaming') return void this.garbled.push(step);
    if (held?.status === 'streaming' && step.status === 'done' && !step[field].startsWith(held[field]))
      this.garbled.push(held);
    apply(this.steps, step);
  }
}
