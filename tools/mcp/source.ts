import type { Logger } from 'pino';
import { clock, type Timer } from '../../src/support/clock.ts';
import { messageOf } from '../../src/support/errors.ts';
import { quote } from '../../src/support/text.ts';
import { backoff } from '../../src/support/timers.ts';
import type { CallContext, Tool, ToolSource, Who } from '../../src/tools/tool.ts';
import { type HeaderRequest, headersFor } from '../headers.ts';
import type { Connection } from './connection.ts';
import { SessionGone } from './failures.ts';
import { CHECK_INTERVAL_MS, MAX_RETRY_MS, MIN_RETRY_MS } from './limits.ts';
import { type Access, adviceOn } from './oauth/access.ts';
import { type AuthFailure, authFailureIn, Challenged, type Credentials } from './oauth/credentials.ts';
import { type Connect, OwnerConnections } from './owner-connections.ts';
import { OwnerLists } from './owner-lists.ts';
import type { Target } from './target.ts';
import { type CallTool, type Listing, ToolList } from './tool-list.ts';

/** One MCP server, kept connected. */
export class McpSource implements ToolSource {
  readonly name: string;
  problem: string | undefined = 'it has not connected yet';
  readonly access: Access;
  readonly perOwner: OwnerLists | undefined;

  readonly #target: Target;
  readonly #logger: Logger;
  readonly #list: ToolList;
  readonly #owners = new OwnerConnections();
  #onToolsChanged = () => {};
  /** The connection that lists the tools. It takes the calls too, unless credentials depend on the owner. */
  #connection: Connection | undefined;
  /** Why the last check was not let in. */
  #refusal: AuthFailure | undefined;
  #connectedAt = -Infinity;
  #failures = 0;
  #checking: Promise<void> | undefined;
  #doubted = false;
  #timer: Timer | undefined;
  #closed = false;

  constructor(name: string, target: Target, access: Access, logger: Logger) {
    this.name = name;
    this.access = access;
    this.#target = target;
    this.#logger = logger;
    this.#list = new ToolList(name, this.#call, logger);
    const newList = () => new ToolList(name, this.#call, logger);
    this.perOwner = access.owners && new OwnerLists(access.owners, (who) => this.#listFor(who), newList, logger);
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
    await this.access.close();
  }

  readonly #call: CallTool = (tool, args, context) =>
    this.#inCall(context, (connection, given) => connection.call(tool, args, given));

  /** Does a tool's work. Where the owner must sign in first, its call waits. */
  async #inCall<T>(
    context: CallContext,
    work: (connection: Connection, context: CallContext) => Promise<T>,
  ): Promise<T> {
    const attempt = (given: CallContext) => this.#onConnection(given, (connection) => work(connection, given));
    try {
      const output = await (this.access.owners?.signIns.during(context, attempt) ?? attempt(context));
      if (!this.problem) this.#failures = 0;
      return output;
    } catch (error) {
      const advice = adviceOn(messageOf(error), this.access);
      throw advice ? new Error(messageOf(error) + advice) : error;
    }
  }

  #onConnection<T>(who: Who, work: (connection: Connection) => Promise<T>): Promise<T> {
    const send = async () => work(await this.#connectionFor(who));
    return send().catch((error) => (error instanceof SessionGone ? send() : Promise.reject(error)));
  }

  #listFor(who: Who): Promise<Listing | undefined> {
    return this.#onConnection(who, (connection) =>
      connection.listTools().catch((error) => {
        // Its session may have ended, and no regular check finds that out.
        if (!authFailureIn(error)) connection.lose(messageOf(error));
        throw error;
      }),
    );
  }

  async #connectionFor({ owner, claims }: Who): Promise<Connection> {
    const unreachable = `The MCP server ${quote(this.name)} cannot be reached`;
    const grants = this.access.owners?.grants;
    if (grants || ('headers' in this.#target && typeof this.#target.headers === 'function')) {
      const holder = [owner, (await grants?.accountOf({ owner, claims })) ?? ''];
      const connect = await this.#connector(grants?.credentialsOf({ owner, claims }));
      const onDoubt = grants && (() => this.perOwner?.doubt(owner));
      return this.#owners
        .get(holder, await this.#headersFor({ owner, claims }), (headers, events) =>
          connect(headers, { ...events, onDoubt }),
        )
        .catch((error) => Promise.reject(authFailureIn(error) ?? new Error(`${unreachable}: ${messageOf(error)}`)));
    }
    // A check that is under way may be the one that finds the old connection dead.
    if (!this.#connection?.isOpen) await this.#checking;
    if (!this.#connection?.isOpen) await this.#check();
    // `problem` may hold a command line or its output, which are not for the caller.
    if (!this.#connection?.isOpen) throw this.#refusal ?? new Error(`${unreachable} just now. The tool was not run.`);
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
    this.#refusal = undefined;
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
      this.#refusal = authFailureIn(error);
      // The server is up, and lists its tools only to those who have signed in.
      if (error instanceof Challenged && this.access.owners) {
        this.access.owners.signIns.usualChallenge = error.challenge;
        if (this.#list.update({ tools: [], added: [], sendsHeaders: false })) this.#onToolsChanged();
        this.#connection = this.problem = undefined;
        return connection?.close();
      }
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

  #report(reason: string): void {
    const problem = reason + adviceOn(reason, this.access);
    if (problem !== this.problem && !this.#closed) this.#logger.warn({ problem }, 'MCP server is down');
    this.problem = problem;
  }

  #planCheck(): void {
    if (this.#closed || this.#checking) return;
    const retryMs = backoff(this.#failures - 1, MIN_RETRY_MS, MAX_RETRY_MS);
    const isUp = this.#connection || (this.#refusal && !this.problem);
    const interval = this.#doubted && this.#connection ? MIN_RETRY_MS : CHECK_INTERVAL_MS;
    clock.cancel(this.#timer);
    this.#timer = clock.after(isUp ? interval : retryMs, () => this.#check()).unref();
  }

  /** The SDK is large, so it is loaded only where a server is configured. */
  async #connector(credentials: Credentials | undefined = this.access.credentials): Promise<Connect> {
    const { Connection } = await import('./connection.ts');
    const target = this.#target.transport === 'stdio' ? this.#target : { ...this.#target, credentials };
    return (headers, events) => {
      if (this.#closed) throw new Error('Stepstream is stopping');
      return new Connection(target, headers, this.#logger, events);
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
