import type { Caller } from '../policy/caller.ts';
import type { Connection, SignIn } from '../protocol/connections.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { ConnectionStore } from '../store/connection-store.ts';
import type { JsonObject } from '../support/json.ts';
import { quote, suggestion } from '../support/text.ts';
import { mayMatchUnder } from '../tools/tool-set.ts';
import type { Dependencies } from './dependencies.ts';
import type { Pauses } from './pauses.ts';

/** A source of tools to which each owner signs in. What its authorisation server does wrong is a `Refusal`. */
export interface Connector {
  readonly name: string;
  /** What an authorisation server may read of this client, where owners sign in with a browser. */
  readonly clientMetadata: JsonObject | undefined;
  /** Sources start before the store is open. */
  useStore(store: ConnectionStore): void;
  status(owner: string): Promise<Connection>;
  begin(owner: string): Promise<SignIn>;
  /** `attempt` is what `begin` stored, and `reply` the query with which the browser came back. */
  finish(caller: Caller, attempt: string, reply: URLSearchParams): Promise<void>;
  disconnect(owner: string): Promise<void>;
}

/** Owners' sign-ins to tool servers. */
export class Connections {
  readonly #deps: Dependencies;
  readonly #connectors: Connector[];
  readonly #pauses: Pauses;

  constructor(deps: Dependencies, connectors: Connector[], pauses: Pauses) {
    this.#deps = deps;
    this.#connectors = connectors;
    this.#pauses = pauses;
    for (const connector of connectors) connector.useStore(deps.store.connections);
  }

  list(caller: Caller): Promise<Connection[]> {
    return Promise.all(this.#openTo(caller).map((connector) => connector.status(caller.owner)));
  }

  /** Those to which the owner has signed in, whatever their roles allow now. */
  async ofOwner(owner: string): Promise<Connection[]> {
    const all = await Promise.all(this.#connectors.map((connector) => connector.status(owner)));
    return all.filter(({ connected, problem }) => connected || problem);
  }

  async begin(caller: Caller, name: string): Promise<SignIn> {
    return named(name, this.#openTo(caller)).begin(caller.owner);
  }

  /** Whoever has a paused run's link may begin its owner's sign-in. Only the owner can finish it. */
  async beginAtLink(link: string): Promise<SignIn> {
    const found = await this.#deps.store.connections.findLink(link);
    if (!found) throw new Refusal('not_found', 'This link is incomplete, or its owner has been deleted.');
    return named(found.name, this.#connectors).begin(found.owner);
  }

  /**
   * A sign-in can be begun by one person and passed to another. So the grant counts only if the same caller has both
   * the code, which only the browser that signed in was given, and the credentials of the owner who began.
   */
  async finish(caller: Caller, address: string): Promise<Connection> {
    const reply = new URLSearchParams(address.replace(/^[^?]*\?|#.*/gs, ''));
    const state = reply.get('state');
    if (!state) throw new Refusal('invalid_request', 'The address has no state. Send it with its whole query.');
    const begun = await this.#deps.store.connections.takeSignIn(state);
    if (!begun) throw new Refusal('invalid_request', 'This sign-in is unknown, used or expired. Start it again.');
    if (begun.owner !== caller.owner)
      throw new Refusal('forbidden', 'Someone else started this sign-in, so it has been dropped. Start your own.');
    const connector = named(begun.name, this.#connectors);
    await connector.finish(caller, begun.attempt, reply);
    await this.wakeRuns();
    return connector.status(caller.owner);
  }

  /** An owner who has lost the right to a server can still take their grant back. */
  async disconnect(caller: Caller, name: string): Promise<void> {
    const connector = this.#connectors.find((each) => each.name === name);
    const isOwn = (await connector?.status(caller.owner))?.connected;
    await named(name, isOwn ? this.#connectors : this.#openTo(caller)).disconnect(caller.owner);
  }

  async disconnectAll(owner: string): Promise<void> {
    await Promise.all(this.#connectors.map((connector) => connector.disconnect(owner)));
  }

  /** Also a due job: a run may pause just after the sign-in, and a node may die between the two. */
  async wakeRuns(): Promise<void> {
    if (this.#connectors.length === 0) return;
    for (const { runId, name, grantId } of await this.#deps.store.connections.answeredWaits())
      await this.#pauses.signedIn(runId, name, grantId);
  }

  clientMetadata(): JsonObject {
    const metadata = this.#connectors.find(({ clientMetadata }) => clientMetadata)?.clientMetadata;
    if (!metadata) throw new Refusal('not_found', 'No MCP server here has its users sign in.');
    return metadata;
  }

  #openTo(caller: Caller): Connector[] {
    const { toolPatterns } = this.#deps.roles.permissions(caller);
    return this.#connectors.filter(({ name }) => mayMatchUnder(name, [toolPatterns]));
  }
}

function named(name: string, connectors: Connector[]): Connector {
  const connector = connectors.find((each) => each.name === name);
  if (connector) return connector;
  const names = connectors.map((each) => each.name);
  throw new Refusal('not_found', `There is no connection ${quote(name)}.${suggestion(name, names)}`);
}
