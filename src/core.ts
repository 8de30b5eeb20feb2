import type { Logger } from 'pino';
import type { Hooks, Observer } from './hooks/hooks.ts';
import { HookRunner } from './hooks/runner.ts';
import { Feeds } from './live/feeds.ts';
import { HeldCalls } from './loop/calls/held-calls.ts';
import type { DailyTokens, LoopDependencies, LoopLimits } from './loop/dependencies.ts';
import type { Judge } from './loop/rules.ts';
import type { ModelCatalog } from './model/catalog.ts';
import { ProviderHealth } from './model/health.ts';
import type { Agents } from './policy/agents.ts';
import { judgeReservation, type Quotas } from './policy/quotas.ts';
import { checkAgents } from './policy/resolve.ts';
import type { Roles } from './policy/roles.ts';
import { rulingOn } from './policy/ruling.ts';
import { Accounts } from './service/accounts.ts';
import { Attention } from './service/admin/attention.ts';
import { RunList } from './service/admin/run-list.ts';
import { AdminRuns } from './service/admin/runs.ts';
import { Callbacks } from './service/callbacks.ts';
import { Catalog } from './service/catalog.ts';
import { makeChild } from './service/children.ts';
import { Connections, type Connector } from './service/connections.ts';
import { Conversations } from './service/conversations.ts';
import { Files } from './service/files.ts';
import { prepareHandoff, prepareTurn } from './service/handoffs.ts';
import { InputGate } from './service/input-gate.ts';
import { Legs } from './service/legs.ts';
import { Owners } from './service/owners.ts';
import { Pauses } from './service/pauses.ts';
import { Retries } from './service/retries.ts';
import { Runs } from './service/runs.ts';
import { UsageReports } from './service/usage.ts';
import type { Store } from './store/store.ts';
import { clock } from './support/clock.ts';
import { Memory } from './support/memory.ts';
import type { Redact } from './support/redact.ts';
import { Semaphores } from './support/semaphore.ts';
import { MAX_TIMER_MS, withinTime } from './support/timers.ts';
import { CallbackTokens } from './tools/callback-tokens.ts';
import type { ToolRegistry } from './tools/registry.ts';
import { type Retention, startHousekeeping } from './worker/housekeeping.ts';
import { startWebhooks, tidyOutbox, type WebhookOptions } from './worker/webhooks.ts';
import { STOP_WAIT_MS, Worker } from './worker/worker.ts';

export type { DeliveryFailure, Receiver, WebhookMeter } from './worker/webhooks.ts';

export interface CoreOptions {
  store: Store;
  models: ModelCatalog;
  tools: ToolRegistry;
  /** Those of the tools' sources to which owners sign in. */
  connectors: Connector[];
  agents: Agents;
  roles: Roles;
  hooks: Hooks;
  /** The server's own, beside the operator's hooks. */
  observers: Observer[];
  quotas: Quotas;
  limits: LoopLimits;
  retention: Retention;
  webhooks: WebhookOptions;
  node: { leaseMs: number; maxRuns: number; maxBytes: number; graceMs: number };
  redact: Redact;
  logger: Logger;
}

/** One running node: everything that the routes and the library can ask for. */
export interface Core {
  runs: Runs;
  pauses: Pauses;
  callbacks: Callbacks;
  legs: Legs;
  retries: Retries;
  conversations: Conversations;
  files: Files;
  accounts: Accounts;
  owners: Owners;
  adminRuns: AdminRuns;
  attention: Attention;
  usage: UsageReports;
  runList: RunList;
  connections: Connections;
  catalog: Catalog;
  roles: Roles;
  /** For what the routes hold: bodies and replies. */
  memory: Memory;
  /** As it was when the node started. */
  defaultModel: string | undefined;
  /** How many runs this node is driving. */
  activeRuns(): number;
  /** Throws unless this node should be sent new work. */
  checkReady(): void;
  close(): Promise<void>;
}

export async function startCore(options: CoreOptions): Promise<Core> {
  const { store, models, tools, agents, roles, quotas, limits, node, redact, logger } = options;
  await checkAgents({ agents, models, tools, logger });

  const files = new Files(store.files, limits.maxFileBytes);
  const hooks = new HookRunner({ ...options, agents: agents.list(), withFiles: (event) => files.inline(event) });
  const dailyTokens = dailyTokensOf(store, quotas);
  const judge: Judge = (state) => rulingOn(state, agents, roles);
  const heldCalls = new HeldCalls(store.inbox, logger);
  const callbackTokens = new CallbackTokens(await store.signingKey('callbacks'));
  const loop: LoopDependencies = {
    makeChild: (parent, task) => makeChild(deps, parent, task),
    trees: store.trees,
    definitions: store.definitions,
    usage: store.usage,
    models,
    tools: tools.of(),
    health: new ProviderHealth(),
    hooks,
    judge,
    prepareHandoff: (run, agent) => prepareHandoff(run, agent, deps),
    prepareTurn: (run) => prepareTurn(run, deps),
    heldCalls,
    callbackTokens,
    dailyTokens,
    limits,
    redact,
    logger,
  };
  const memory = new Memory(node.maxBytes);
  const feeds = new Feeds(store, memory);
  const worker = new Worker({ store, feeds, memory, loop, ...node });
  const gate = new InputGate(hooks, store, quotas, memory.maxInput);
  const deps = { store, feeds, worker, quotas, roles, agents, models, tools, hooks, gate, logger };
  const runs = new Runs(deps);
  const pauses = new Pauses(deps);
  const legs = new Legs(deps, runs, pauses);
  const connections = new Connections(deps, options.connectors, pauses);
  const adminRuns = new AdminRuns(deps, memory);
  const usage = new UsageReports(store.ledger);
  // First, since a run may end as soon as the worker has started.
  store.outbox.subscribe(options.webhooks.receivers);
  await worker.start();
  const sending = { ...options.webhooks, outbox: store.outbox, node: worker.node, logger };
  const webhooks = startWebhooks(sending);
  const jobs = {
    expire: (id: string) => pauses.expire(id),
    wakeSignedIn: () => connections.wakeRuns(),
    tidyOutbox: () => tidyOutbox(sending),
  };
  const housekeeping = startHousekeeping(store, jobs, options.retention, logger);
  return {
    runs,
    pauses,
    callbacks: new Callbacks(deps, callbackTokens, redact),
    legs,
    retries: new Retries(deps, runs, legs),
    conversations: new Conversations(deps, runs),
    files,
    usage,
    runList: new RunList(deps),
    accounts: new Accounts(deps, usage),
    owners: new Owners({ ...deps, runs, files, connections, adminRuns, usage }),
    connections,
    adminRuns,
    attention: new Attention(deps, loop.health, redact),
    catalog: new Catalog(deps),
    roles,
    memory,
    defaultModel: models.defaultModel,
    activeRuns: () => worker.activeRuns,
    checkReady: () => worker.checkReady(),
    async close() {
      gate.close();
      const deadline = clock.monotonic() + 2 * node.graceMs;
      const tidied = withinTime(housekeeping.stop(), STOP_WAIT_MS).catch(() => {});
      await Promise.all([worker.stop(node.graceMs), tidied]).finally(async () => {
        feeds.close();
        await webhooks.stop();
        return hooks.close(Math.min(Math.max(deadline - clock.monotonic(), STOP_WAIT_MS), MAX_TIMER_MS));
      });
    },
  };
}

function dailyTokensOf({ usage }: Store, quotas: Quotas): DailyTokens | undefined {
  if (!quotas.tokensPerDay) return undefined;
  return {
    limit: quotas.tokensPerDay,
    waiting: new Semaphores(1),
    reserve: (run, wanted) => usage.reserve(run, wanted, (standing) => judgeReservation(standing, quotas)),
  };
}
