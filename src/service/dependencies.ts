import type { Logger } from 'pino';
import type { HookRunner } from '../hooks/runner.ts';
import type { Feeds } from '../live/feeds.ts';
import type { ModelCatalog } from '../model/catalog.ts';
import type { Agents } from '../policy/agents.ts';
import type { Quotas } from '../policy/quotas.ts';
import type { Roles } from '../policy/roles.ts';
import type { Store } from '../store/store.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { Worker } from '../worker/worker.ts';
import type { InputGate } from './input-gate.ts';

/** What the services that callers reach are made of. */
export interface Dependencies {
  store: Store;
  feeds: Feeds;
  worker: Worker;
  quotas: Quotas;
  roles: Roles;
  agents: Agents;
  models: ModelCatalog;
  tools: ToolRegistry;
  hooks: HookRunner;
  gate: InputGate;
  logger: Logger;
}
