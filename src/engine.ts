import { Accounts } from './access/accounts.ts';
import { Menu } from './access/menu.ts';
import type { Roles } from './access/roles.ts';
import type { Agents } from './agents/agents.ts';
import { checkAgents } from './agents/check.ts';
import { Conversations } from './conversations/conversations.ts';
import type { Observer } from './hooks/hooks.ts';
import { Observers, withCopies } from './hooks/observe.ts';
import { drive } from './loop/drive.ts';
import type { Services } from './loop/services.ts';
import { ProviderHealth } from './model/health.ts';
import { Feeds } from './runs/feeds.ts';
import { type Retention, startHousekeeping } from './runs/housekeeping.ts';
import { Pauses } from './runs/pauses.ts';
import { Runs } from './runs/runs.ts';
import { Worker } from './runs/worker.ts';
import type { Quotas } from './store/quota-store.ts';
import type { Store } from './store/store.ts';

export interface EngineOptions {
  services: Omit<Services, 'health' | 'quotas'>;
  store: Store;
  agents: Agents;
  roles: Roles;
  quotas: Quotas;
  retention: Retention;
  /** Beside the operator's hooks. */
  observers: Observer[];
  node: { leaseMs: number; maxRuns: number; graceMs: number };
}

/** Everything that the routes can ask for. */
export interface Engine {
  runs: Runs;
  pauses: Pauses;
  conversations: Conversations;
  accounts: Accounts;
  menu: Menu;
  roles: Roles;
  defaultModel: string | undefined;
  /** How many runs this node is driving. */
  activeRuns(): number;
  /** Throws unless this node should be sent new work. */
  checkReady(): void;
  close(): Promise<void>;
}

export async function startEngine(options: EngineOptions): Promise<Engine> {
  const { store, agents, roles, quotas, node } = options;
  const services: Services = { ...options.services, health: new ProviderHealth(), quotas: store.quotas };
  const { models, tools, logger } = services;
  await checkAgents({ agents, models, tools });

  const feeds = new Feeds(store.runs);
  const observers = new Observers([...options.observers, withCopies(services.hooks)], logger);
  const worker = new Worker({ store, feeds, observers, logger, ...node, drive: (run) => drive(run, services) });
  const parts = { store, feeds, worker, quotas, roles, agents, models, tools };
  const runs = new Runs(parts);
  const pauses = new Pauses(parts);
  await worker.start();
  const housekeeping = startHousekeeping(store, pauses, options.retention, logger);
  return {
    runs,
    pauses,
    conversations: new Conversations(parts, runs),
    accounts: new Accounts(parts, runs),
    menu: new Menu(parts),
    roles,
    defaultModel: models.defaultModel,
    activeRuns: () => worker.activeRuns,
    checkReady: () => worker.checkReady(),
    async close() {
      await Promise.all([worker.stop(node.graceMs), housekeeping.stop()]).finally(() => feeds.close());
    },
  };
}
