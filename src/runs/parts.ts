import type { Roles } from '../access/roles.ts';
import type { Agents } from '../agents/agents.ts';
import type { ModelCatalog } from '../model/catalog.ts';
import type { Quotas } from '../store/quota-store.ts';
import type { Store } from '../store/store.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { Feeds } from './feeds.ts';
import type { Worker } from './worker.ts';

/** What the services that callers reach are made of. */
export interface Parts {
  store: Store;
  feeds: Feeds;
  worker: Worker;
  quotas: Quotas;
  roles: Roles;
  agents: Agents;
  models: ModelCatalog;
  tools: ToolRegistry;
}
