import {
  type CallToolResult,
  type Client,
  ProtocolError,
  type Tool,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { z } from 'zod';
import { clock } from '../../src/support/clock.ts';
import { markIntegers } from '../../src/support/exact-json.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { finishesWithin, MAX_TIMER_MS } from '../../src/support/timers.ts';
import { type CallContext, OutcomeUnknown, ToolOutput } from '../../src/tools/tool.ts';
import { ChildTransport } from './child-transport.ts';
import { dial } from './dial.ts';
import { neverConnected, reasonOf, redact, SessionGone, statusOf } from './failures.ts';
import { HttpTransport, NO_ANSWER } from './http-transport.ts';
import { CALL_TAG } from './incoming.ts';
import { ANSWER_TIMEOUT_MS, MAX_EXTRA_CONNECTIONS, MAX_RETRY_MS, MAX_TOOLS } from './limits.ts';
import { authFailureIn } from './oauth/credentials.ts';
import { OpenCalls, UNTIED_NOTE } from './open-calls.ts';
import { outputOf } from './output.ts';
import { pagesOf } from './pages.ts';
import { withAnswers } from './questions.ts';
import type { AddedTool, Session } from './session.ts';
import type { Target } from './target.ts';
import { addedToolsFor, type Listing } from './tool-list.ts';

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
  readonly #offers: Target['offers'];
  readonly #another: () => Connection;
  /** Each has one call, whose questions could not be told from those of the calls here. */
  readonly #extras = new Set<Connection>();
  #openCalls = new OpenCalls();
  #client: Client | undefined;
  #lost: string | undefined;
  #closed: Promise<void> | undefined;

  constructor(target: Target, headers: Headers, logger: Logger, events: ConnectionEvents) {
    this.#headers = headers;
    this.#events = events;
    this.#offers = target.offers;
    this.#another = () => new Connection(target, headers, logger, { onLost() {} });
    const onBroken = (reason: string) => this.#client && this.lose(reason);
    const options = { headers, logger, signal: this.#closing.signal, onBroken, onToolsChanged: events.onDoubt };
    this.#opening = dial(target, options).then(
      (client) => this.#watch(client),
      (error) => Promise.reject(authFailureIn(error) ?? new Error(reasonOf(error, headers))),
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
  async listTools(): Promise<Listing | undefined> {
    const client = await this.#opening;
    const capabilities = client.getServerCapabilities() ?? {};
    const earlierCalls = [...this.#calls];
    try {
      const tools = capabilities.tools ? await toolsOf(client) : new Map<unknown, unknown>();
      return {
        tools: [...tools].flatMap(([name, tool]) => (this.#offers(String(name)) ? [tool] : [])),
        added: addedToolsFor(capabilities).filter((name) => !tools.has(name) && this.#offers(name)),
        instructions: client.getInstructions(),
        sendsHeaders: client.getProtocolEra() === 'modern' && client.transport instanceof HttpTransport,
      };
    } catch (error) {
      // A server that does one thing at a time cannot answer during a long call.
      const busy = /timed out/i.test(String(error)) && earlierCalls.some((call) => this.#calls.has(call));
      if (busy) return undefined;
      throw authFailureIn(error) ?? new Error(this.#lost ?? reasonOf(error, this.#headers));
    }
  }

  async call(tool: Tool | AddedTool, args: JsonObject, context: CallContext): Promise<unknown> {
    const call = this.#callSomewhere(tool, args, context);
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  async #callSomewhere(tool: Tool | AddedTool, args: JsonObject, context: CallContext): Promise<unknown> {
    const floor = this.#openCalls.floorFor(context);
    if (floor) await floor;
    if (!this.#openCalls.needsOwnConnection(tool.name) || this.#extras.size >= MAX_EXTRA_CONNECTIONS)
      return this.#callHere(tool, args, context);
    const extra = this.#another();
    extra.#openCalls = new OpenCalls(this.#openCalls.habits);
    this.#extras.add(extra);
    try {
      // Some servers cannot run twice.
      const connection = await extra.opened().catch(() => this);
      return await connection.#callHere(tool, args, context);
    } finally {
      void extra.close().then(() => this.#extras.delete(extra));
    }
  }

  async #callHere(tool: Tool | AddedTool, args: JsonObject, context: CallContext): Promise<ToolOutput> {
    const client = this.#client;
    if (!client || this.#lost) throw new SessionGone(`The MCP server is gone: ${this.#lost}`);
    const { signal, progress } = context;
    signal.throwIfAborted();
    const open = client.getProtocolEra() === 'modern' ? undefined : this.#openCalls.open(tool.name, context);
    const headers = open && client.transport instanceof HttpTransport ? { [CALL_TAG]: open.tag } : undefined;
    // The loop times a call by its policy, so the SDK's timer is set as late as Node allows.
    const options = { signal, onprogress: progress, timeout: MAX_TIMER_MS, allowInputRequired: true, headers };
    const sent = <T>(request: Promise<T>) =>
      request.catch((error) => Promise.reject(signal.aborted ? signal.reason : this.#failureOf(error, client)));
    const session: Session = {
      request: (method, params, schema) => sent(client.request({ method, params }, schema, options)),
      read: (uri) =>
        withAnswers(context, uri, (retry) =>
          sent(client.request({ method: 'resources/read', params: { uri, ...retry } }, options)),
        ).then(({ contents }) => contents),
    };
    // The SDK cannot write a bigint. Each transport takes the marks off what it sends.
    const params = { name: tool.name, arguments: markIntegers(args) as JsonObject };
    let result: CallToolResult;
    try {
      result = await ('run' in tool
        ? tool.run(session, args)
        : withAnswers(context, undefined, (retry) =>
            sent(client.callTool({ ...params, ...retry }, { ...options, toolDefinition: tool })),
          ));
    } catch (error) {
      if (open?.missedQuestion && error instanceof Error && !signal.aborted) error.message += `\n${UNTIED_NOTE}`;
      throw error;
    } finally {
      if (open) this.#openCalls.close(open);
    }
    const { content: text, images } = outputOf(result);
    const noted = open?.missedQuestion ? `${text}\n${UNTIED_NOTE}` : text;
    if (result.isError) throw new Error(redact(noted, this.#headers) || 'The tool failed, and did not say why.');
    return new ToolOutput(noted, images);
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
    this.#closed ??= Promise.allSettled([
      this.#opening.then(hangUp),
      ...[...this.#extras].map((extra) => extra.close()),
    ]).then(() => {});
    return this.#closed;
  }

  #watch(client: Client): Client {
    const { transport } = client;
    this.#client = client;
    client.setRequestHandler('elicitation/create', (request, { mcpReq }) =>
      this.#openCalls.ask(request, mcpReq.signal),
    );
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
    if (error instanceof UrlElicitationRequiredError) return error;
    const refusal = authFailureIn(error);
    if (refusal) return refusal;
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

/** By name. Some servers end their list with an empty cursor, and then refuse it. */
async function toolsOf(client: Client): Promise<Map<unknown, unknown>> {
  const tools = new Map<unknown, unknown>();
  const read = (cursor?: string) =>
    client
      .request({ method: 'tools/list', params: { cursor } }, pageSchema, { timeout: ANSWER_TIMEOUT_MS })
      .catch((error) => (cursor === '' && error instanceof ProtocolError ? undefined : Promise.reject(error)));
  for await (const page of pagesOf(read)) {
    for (const tool of page.tools.slice(0, MAX_TOOLS + 1)) tools.set(isObject(tool) ? tool.name : tool, tool);
    if (tools.size > MAX_TOOLS) throw new Error(`it lists more than ${MAX_TOOLS} tools`);
  }
  return tools;
}

async function hangUp(client: Client): Promise<void> {
  const { transport } = client;
  if (transport instanceof HttpTransport)
    await finishesWithin(transport.terminateSession(), GOODBYE_MS).catch(() => {});
  await client.close();
}
