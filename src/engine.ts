import { drive } from './loop/drive.ts';
import type { Services } from './loop/services.ts';
import { Feeds } from './runs/feeds.ts';
import { Runs } from './runs/runs.ts';
import { Worker } from './runs/worker.ts';
import type { Store } from './store/store.ts';

export interface EngineOptions extends Services {
  store: Store;
  leaseMs: number;
}

/** Everything that the routes can ask for. */
export interface Engine extends Pick<Services, 'models' | 'tools'> {
  runs: Runs;
  close(): Promise<void>;
}

export async function startEngine({ store, leaseMs, ...services }: EngineOptions): Promise<Engine> {
  const { models, tools, logger } = services;
  const feeds = new Feeds(store.runs);
  const worker = new Worker({
    runs: store.runs,
    leases: store.leases,
    feeds,
    logger,
    leaseMs,
    drive: (run, recovered) => drive(run, services, recovered),
  });
  await worker.start();
  return {
    models,
    tools,
    runs: new Runs({ store: store.runs, feeds, worker, models, tools }),
    async close() {
      await worker.stop();
      feeds.close();
    },
  };
}
