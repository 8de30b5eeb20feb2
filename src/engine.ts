import type { Agents } from './agents/agents.ts';
import { Conversations } from './conversations/conversations.ts';
import type { Observer } from './hooks/hooks.ts';
import { Observers, withCopies } from './hooks/observe.ts';
import { drive } from './loop/drive.ts';
import type { Services } from './loop/services.ts';
import { ProviderHealth } from './model/health.ts';
import { Feeds } from './runs/feeds.ts';
import { type Retention, startHousekeeping } from './runs/housekeeping.ts';
import type { Parts } from './runs/parts.ts';
import { Pauses } from './runs/pauses.ts';
import { resolveSpec } from './runs/resolve.ts';
import { Runs } from './runs/runs.ts';
import { Worker } from './runs/worker.ts';
import type { Store } from './store/store.ts';
import { ConfigError, messageOf } from './support/errors.ts';

export interface EngineOptions extends Omit<Services, 'health'> {
  agents: Agents;
  /** Beside the hooks. */
  observers: Observer[];
  store: Store;
  leaseMs: number;
  retention: Retention;
}

/** Everything that the routes can ask for. */
export interface Engine extends Pick<Services, 'models' | 'tools'> {
  agents: Agents;
  runs: Runs;
  pauses: Pauses;
  conversations: Conversations;
  close(): Promise<void>;
}

export async function startEngine({
  store,
  leaseMs,
  retention,
  agents,
  observers: own,
  ...given
}: EngineOptions): Promise<Engine> {
  const services = { ...given, health: new ProviderHealth() };
  const { models, tools, logger } = services;
  const feeds = new Feeds(store.runs);
  const observers = new Observers([...own, withCopies(services.hooks)], logger);
  const worker = new Worker({ store, feeds, observers, logger, leaseMs, drive: (run) => drive(run, services) });
  const parts = { store, feeds, worker, agents, models, tools };
  const runs = new Runs(parts);
  const pauses = new Pauses(parts);
  await checkAgents(parts);
  await worker.start();
  const housekeeping = startHousekeeping(store, pauses, retention, logger);
  return {
    models,
    tools,
    agents,
    runs,
    pauses,
    conversations: new Conversations(parts, runs),
    async close() {
      await housekeeping.stop();
      await worker.stop().finally(() => feeds.close());
    },
  };
}

/** A mistake in an agent is the operator's, and should not wait for a caller to find it. */
export async function checkAgents(parts: Pick<Parts, 'agents' | 'models' | 'tools'>): Promise<void> {
  for (const [name] of parts.agents.list()) {
    await resolveSpec(parts.agents.check({ agent: name }), parts).catch((error) => {
      throw new ConfigError(`agents.${name}: ${messageOf(error)}`);
    });
  }
}
