import { Conversations } from './conversations/conversations.ts';
import { drive } from './loop/drive.ts';
import type { Services } from './loop/services.ts';
import { Feeds } from './runs/feeds.ts';
import { type Retention, startHousekeeping } from './runs/housekeeping.ts';
import { Pauses } from './runs/pauses.ts';
import { Runs } from './runs/runs.ts';
import { Worker } from './runs/worker.ts';
import type { Store } from './store/store.ts';

export interface EngineOptions extends Services {
  store: Store;
  leaseMs: number;
  retention: Retention;
}

/** Everything that the routes can ask for. */
export interface Engine extends Pick<Services, 'models' | 'tools'> {
  runs: Runs;
  pauses: Pauses;
  conversations: Conversations;
  close(): Promise<void>;
}

export async function startEngine({ store, leaseMs, retention, ...services }: EngineOptions): Promise<Engine> {
  const { models, tools, logger } = services;
  const feeds = new Feeds(store.runs);
  const worker = new Worker({ store, feeds, logger, leaseMs, drive: (run) => drive(run, services) });
  const parts = { store, feeds, worker, models, tools };
  const runs = new Runs(parts);
  const pauses = new Pauses(parts);
  await worker.start();
  const housekeeping = startHousekeeping(store, pauses, retention, logger);
  return {
    models,
    tools,
    runs,
    pauses,
    conversations: new Conversations(parts, runs),
    async close() {
      await housekeeping.stop();
      await worker.stop().finally(() => feeds.close());
    },
  };
}
