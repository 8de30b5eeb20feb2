import { type CallToolResult, type Client, ProtocolError, type Tool } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { clock } from '../../src/support/clock.ts';
import { markIntegers } from '../../src/support/exact-json.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { sleep } from '../../src/support/timers.ts';
import { OutcomeUnknown, type ToolContext } from '../../src/tools/tool.ts';
import { ChildTransport } from './child-transport.ts';
import { dial } from './dial.ts';
import { neverConnected, reasonOf, redact, SessionGone, statusOf } from './failures.ts';
import { HttpTransport, NO_ANSWER } from './http-transport.ts';
import { ANSWER_TIMEOUT_MS, MAX_LIST_PAGES, MAX_RETRY_MS, MAX_TOOLS } from './limits.ts';
import { outputOf } from './output.ts';
import type { Target } from './target.ts';

/** The engine times a call by its policy, so the SDK's timer is set as late as Node allows. */
const NEVER_MS = 2 ** 31 - 1;
const GOODBYE_MS = 1000;

// The SDK's own schema would refuse the whole list for one odd tool.
const pageSchema = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

export interface ConnectionEvents {
  /** It takes no more calls. */
  onLost(reason: string): void;
  /** The tools may have changed, or the server may be gone. */
  onDoubt?(): void;
}

/** One session with a server, under one set of headers. It never reconnects: its holder makes another. */
export class Connection {
  readonly #headers: Headers;
  readonly #events: ConnectionEvents;
  readonly #closing = new AbortController();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #opening: Promise<Client>;
  #client: Client | undefined;
  #lost: string | undefined;
  #closed: Promise<void> | undefined;

  constructor(target: Target, headers: Headers, logger: Logger, events: ConnectionEvents) {
    this.#headers = headers;
    this.#events = events;
    const onBroken = (reason: string) => this.#client && this.lose(reason);
    const options = { headers, logger, signal: this.#closing.signal, onBroken, onToolsChanged: events.onDoubt };
    this.#opening = dial(target, options).then(
      (client) => this.#watch(client),
      (error) => Promise.reject(new Error(reasonOf(error, headers))),
    );
  }

  get isOpen(): boolean {
    return this.#client !== undefined && !this.#lost;
  }

  async opened(): Promise<this> {
    await this.#opening;
    return this;
  }

  /** Also the test of whether a server is alive, since the newer era has no ping. `undefined` if it is only busy. */
  async listTools(): Promise<unknown[] | undefined> {
    const client = await this.#opening;
    if (!client.getServerCapabilities()?.tools) return [];
    const earlierCalls = [...this.#calls];
    const tools: unknown[] = [];
    let cursor: string | null | undefined;
    try {
      for (let pages = 0; pages < MAX_LIST_PAGES && tools.length <= MAX_TOOLS; pages++) {
        const request = { method: 'tools/list', params: cursor ? { cursor } : {} };
        const page = await client.request(request, pageSchema, { timeout: ANSWER_TIMEOUT_MS });
        tools.push(...page.tools.slice(0, MAX_TOOLS + 1));
        cursor = page.nextCursor;
        if (!cursor && tools.length <= MAX_TOOLS) return tools;
      }
    } catch (error) {
      // A server that does one thing at a time cannot answer during a long call.
      const busy = /timed out/i.test(String(error)) && earlierCalls.some((call) => this.#calls.has(call));
      if (busy) return undefined;
      throw new Error(this.#lost ?? reasonOf(error, this.#headers));
    }
    throw new Error(`it lists more than ${MAX_TOOLS} tools, or more than ${MAX_LIST_PAGES} pages of them`);
  }

  async call(tool: Tool, args: JsonObject, { signal, progress }: ToolContext): Promise<unknown> {
    const client = this.#client;
    if (!client || this.#lost) throw new SessionGone(`The MCP server is gone: ${this.#lost}`);
    const call = client.callTool(
      // The SDK cannot write a bigint. Each transport takes the marks off what it sends.
      { name: tool.name, arguments: markIntegers(args) as JsonObject },
      { signal, onprogress: progress, timeout: NEVER_MS, toolDefinition: tool },
    );
    this.#calls.add(call);
    let result: CallToolResult;
    try {
      result = await call;
    } catch (error) {
      throw signal.aborted ? signal.reason : this.#failureOf(error, client);
    } finally {
      this.#calls.delete(call);
    }
    const output = outputOf(result);
    if (result.isError) throw new Error(redact(output.text, this.#headers) || 'The tool failed, and did not say why.');
    return output;
  }

  /** Over HTTP each call has a request of its own, which may yet be answered. */
  lose(reason: string): void {
    if (this.#lost) return;
    this.#lost = reason;
    this.#events.onLost(reason);
    if (this.#client?.transport instanceof HttpTransport) void this.closeWhenIdle();
    else void this.close();
  }

  async closeWhenIdle(): Promise<void> {
    while (this.#calls.size > 0) await Promise.allSettled(this.#calls);
    await this.close();
  }

  close(): Promise<void> {
    this.#lost ??= 'the connection was closed';
    this.#closing.abort();
    this.#closed ??= this.#opening.then(hangUp).catch(() => {});
    return this.#closed;
  }

  #watch(client: Client): Client {
    const { transport } = client;
    this.#client = client;
    client.onclose = () => this.lose((transport instanceof ChildTransport && transport.ending) || 'it hung up');
    client.onerror = () => transport instanceof HttpTransport && this.#events.onDoubt?.();
    // A new connection subscribes to changes anew. Where subscriptions never last, the regular check has to do.
    const openedAt = clock.monotonic();
    void client.autoOpenedSubscription?.closed.then(() => {
      if (clock.monotonic() - openedAt > MAX_RETRY_MS) this.lose('it ended its subscription');
      else if (!this.#lost) this.#events.onDoubt?.();
    });
    return client;
  }

  /** Only what proves that the server did not run the call is a plain failure. */
  #failureOf(error: unknown, client: Client): Error {
    const reason = reasonOf(error, this.#headers);
    if (error instanceof ProtocolError && error.code !== NO_ANSWER) return new Error(reason);
    const status = statusOf(error);
    // The specification says 404, but servers that follow the SDK's example say 400.
    const sessionOver = status === 404 || (status === 400 && /session/i.test(reason));
    if (sessionOver && client.getProtocolEra() !== 'modern') {
      this.lose('its session ended');
      return new SessionGone(`The MCP server refused the call: ${reason}`);
    }
    if (neverConnected(error)) return new Error(`The MCP server cannot be reached: ${reason}.`);
    if (status && status < 500) return new Error(`The MCP server refused the call: ${reason}`);
    const cause = error instanceof ProtocolError || status ? reason : (this.#lost ?? reason);
    return new OutcomeUnknown(`The MCP server gave no usable answer: ${cause}.`);
  }
}

async function hangUp(client: Client): Promise<void> {
  const { transport } = client;
  if (transport instanceof HttpTransport)
    await Promise.race([transport.terminateSession().catch(() => {}), sleep(GOODBYE_MS, { ref: false })]);
  await client.close();
}
