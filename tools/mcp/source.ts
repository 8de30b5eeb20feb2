import type { Logger } from 'pino';
import { clock, type Timer } from '../../src/support/clock.ts';
import { messageOf } from '../../src/support/errors.ts';
import { quote } from '../../src/support/text.ts';
import { backoff } from '../../src/support/timers.ts';
import type { Tool, ToolContext, ToolSource } from '../../src/tools/tool.ts';
import { type HeaderRequest, headersFor } from '../headers.ts';
import type { Connection } from './connection.ts';
import { SessionGone } from './failures.ts';
import { CHECK_INTERVAL_MS, MAX_RETRY_MS, MIN_RETRY_MS } from './limits.ts';
import { type Connect, OwnerConnections } from './owner-connections.ts';
import type { Target } from './target.ts';
import { type CallTool, ToolList } from './tool-list.ts';

/** One MCP server, kept connected. */
export class McpSource implements ToolSource {
  readonly name: string;
  problem: string | undefined = 'it has not connected yet';

  readonly #target: Target;
  readonly #logger: Logger;
  readonly #list: ToolList;
  readonly #owners = new OwnerConnections();
  #onToolsChanged = () => {};
  /** The connection that lists the tools. It takes the calls too, unless headers depend on the owner. */
  #connection: Connection | undefined;
  #connectedAt = -Infinity;
  #failures = 0;
  #checking: Promise<void> | undefined;
  #doubted = false;
  #timer: Timer | undefined;
  #closed = false;

  constructor(name: string, target: Target, logger: Logger) {
    this.name = name;
    this.#target = target;
    this.#logger = logger;
    this.#list = new ToolList(name, this.#call, logger);
  }

  get tools(): readonly Tool[] {
    return this.#list.tools;
  }

  start(onToolsChanged: () => void): Promise<void> {
    this.#onToolsChanged = onToolsChanged;
    return this.#check();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clock.cancel(this.#timer);
    await Promise.all([this.#connection?.close(), this.#owners.close()]);
  }

  readonly #call: CallTool = async (tool, args, context) => {
    const send = async () => (await this.#connectionFor(context)).call(tool, args, context);
    const output = await send().catch((error) => (error instanceof SessionGone ? send() : Promise.reject(error)));
    if (!this.problem) this.#failures = 0;
    return output;
  };

  async #connectionFor({ owner, claims }: ToolContext): Promise<Connection> {
    const unreachable = `The MCP server ${quote(this.name)} cannot be reached`;
    if ('headers' in this.#target && typeof this.#target.headers === 'function') {
      const connecting = this.#owners.get(owner, await this.#headersFor({ owner, claims }), await this.#connector());
      return connecting.catch((error) => Promise.reject(new Error(`${unreachable}: ${messageOf(error)}`)));
    }
    // A check that is under way may be the one that finds the old connection dead.
    if (!this.#connection?.isOpen) await this.#checking;
    if (!this.#connection?.isOpen) await this.#check();
    // `problem` may hold a command line or its output, which are not for the caller.
    if (!this.#connection?.isOpen) throw new Error(`${unreachable} just now. The tool was not run.`);
    return this.#connection;
  }

  /** Connects if need be, lists the tools, and plans the next check. */
  #check(): Promise<void> {
    this.#checking ??= this.#refresh().finally(() => {
      this.#checking = undefined;
      this.#planCheck();
    });
    return this.#checking;
  }

  async #refresh(): Promise<void> {
    clock.cancel(this.#timer);
    this.#doubted = false;
    const established = this.#connection;
    let connection = established;
    try {
      connection ??= await this.#connect();
      const listed = await connection.listTools();
      if (listed && this.#list.update(listed)) this.#onToolsChanged();
      if (connection !== this.#connection) return;
      if (!established) this.#connectedAt = clock.monotonic();
      if (this.problem) this.#logger.info({ tools: this.tools.length }, 'MCP server connected');
      this.problem = undefined;
    } catch (error) {
      if (connection) connection.lose(messageOf(error));
      else this.#failures++;
      if (!established) this.#report(messageOf(error));
    }
  }

  async #connect(): Promise<Connection> {
    const [connect, headers] = await Promise.all([this.#connector(), this.#headersFor({})]);
    this.#connection = connect(headers, {
      onLost: (reason) => this.#lost(reason),
      onDoubt: () => {
        if (this.#doubted) return;
        this.#doubted = true;
        this.#planCheck();
      },
    });
    return this.#connection.opened().catch((error) => {
      this.#connection = undefined;
      throw error;
    });
  }

  /** A server that was steady gets one try before it counts as down, so that a mere new session troubles no run. */
  #lost(reason: string): void {
    const steady = !this.problem && clock.monotonic() - this.#connectedAt > MAX_RETRY_MS;
    this.#connection = undefined;
    this.#failures = steady ? 0 : this.#failures + 1;
    if (this.#failures > 1) this.#report(reason);
    else this.#logger.info({ reason }, 'MCP connection lost');
    this.#planCheck();
  }

  #report(problem: string): void {
    if (problem !== this.problem && !this.#closed) this.#logger.warn({ problem }, 'MCP server is down');
    this.problem = problem;
  }

  #planCheck(): void {
    if (this.#closed || this.#checking) return;
    const retryMs = backoff(this.#failures - 1, MIN_RETRY_MS, MAX_RETRY_MS);
    const interval = this.#doubted ? MIN_RETRY_MS : CHECK_INTERVAL_MS;
    clock.cancel(this.#timer);
    this.#timer = clock.after(this.#connection ? interval : retryMs, () => this.#check()).unref();
  }

  /** The SDK is large, so it is loaded only where a server is configured. */
  async #connector(): Promise<Connect> {
    const { Connection } = await import('./connection.ts');
    return (headers, events) => {
      if (this.#closed) throw new Error('Stepstream is stopping');
      return new Connection(this.#target, headers, this.#logger, events);
    };
  }

  async #headersFor(request: HeaderRequest): Promise<Headers> {
    const headers = new Headers();
    const values = await headersFor('headers' in this.#target ? this.#target.headers : undefined, request);
    for (const [name, value] of Object.entries(values)) {
      try {
        if (value !== undefined) headers.set(name, value);
      } catch {
        // The original error would repeat the value.
        throw new Error(`The header ${quote(name)} holds a character that HTTP does not allow.`);
      }
    }
    return headers;
  }
}
