import type { Logger } from 'pino';
import type { Hooks } from '../hooks/hooks.ts';
import type { ModelCatalog } from '../model/catalog.ts';
import type { ProviderHealth } from '../model/health.ts';
import type { QuotaStore } from '../store/quota-store.ts';
import type { ToolRegistry } from '../tools/registry.ts';

export interface LoopLimits {
  providerRetries: number;
  stallTimeoutMs: number;
  maxParallelTools: number;
  waitTimeoutMs: number;
  /** 0 is none. */
  runTimeoutMs: number;
  tokensPerDay: number;
}

/** What the loop needs of the world, apart from the run itself. */
export interface Services {
  models: ModelCatalog;
  tools: ToolRegistry;
  health: ProviderHealth;
  hooks: Hooks;
  quotas: QuotaStore;
  /** Blanks out the server's own secrets. */
  redact(text: string): string;
  limits: LoopLimits;
  logger: Logger;
}
