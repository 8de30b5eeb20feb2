import type { Logger } from 'pino';
import type { ModelCatalog } from '../model/catalog.ts';
import type { ToolRegistry } from '../tools/registry.ts';

export interface LoopLimits {
  providerRetries: number;
  stallTimeoutMs: number;
  maxParallelTools: number;
  waitTimeoutMs: number;
}

/** What the loop needs of the world, apart from the run itself. */
export interface Services {
  models: ModelCatalog;
  tools: ToolRegistry;
  limits: LoopLimits;
  logger: Logger;
}
