import type { Logger } from 'pino';
import type { HookRunner } from '../hooks/runner.ts';
import type { ActiveRun } from '../live/active-run.ts';
import type { AgentChange } from '../log/entries.ts';
import type { NewChild } from '../log/mail.ts';
import type { RunState } from '../log/state.ts';
import type { ModelCatalog } from '../model/catalog.ts';
import type { ProviderHealth } from '../model/health.ts';
import type { DefinitionStore } from '../store/definition-store.ts';
import type { TreeStore } from '../store/tree-store.ts';
import type { Reservation, Spender, UsageStore } from '../store/usage-store.ts';
import type { Redact } from '../support/redact.ts';
import type { Semaphores } from '../support/semaphore.ts';
import type { Task } from '../tools/agent-tools.ts';
import type { CallbackTokens } from '../tools/callback-tokens.ts';
import type { OwnersTools } from '../tools/owners-tools.ts';
import type { HeldCalls } from './calls/held-calls.ts';
import type { Judge } from './rules.ts';

export interface LoopLimits {
  providerRetries: number;
  stallTimeoutMs: number;
  maxAnswerChars: number;
  maxParallelTools: number;
  maxFileBytes: number;
  waitTimeoutMs: number;
  /** 0 is none. */
  runTimeoutMs: number;
}

export interface DailyTokens {
  limit: number;
  /** By owner, the line of runs that wait for tokens. Only the first keeps asking the store. */
  waiting: Semaphores;
  /** Charges what the run has used, and sets `wanted` aside in place of its last reservation. */
  reserve(run: Spender, wanted: number): Promise<Reservation>;
}

/** What the loop needs of the world, apart from the run itself. */
export interface LoopDependencies {
  models: ModelCatalog;
  /** Nobody's, until `drive` has those of the run's owner put in their place. */
  tools: OwnersTools;
  health: ProviderHealth;
  hooks: HookRunner;
  judge: Judge;
  /** Works out how a run would go on as another agent. Throws a `Refusal` where it cannot. */
  prepareHandoff(run: ActiveRun, agent: string): Promise<AgentChange>;
  /** The same for a provisional run, whose turn has come. It is empty where the run stays as it is. */
  prepareTurn(run: ActiveRun): Promise<Partial<AgentChange>>;
  heldCalls: HeldCalls;
  callbackTokens: CallbackTokens;
  /** Resolves a task as if the parent's caller had asked for it. Throws a `Refusal` where they could not have. */
  makeChild(parent: RunState, task: Task): Promise<NewChild>;
  trees: TreeStore;
  definitions: DefinitionStore;
  usage: Pick<UsageStore, 'reserve'>;
  /** Absent where owners have no daily limit. */
  dailyTokens?: DailyTokens;
  /** Blanks out the server's own secrets. */
  redact: Redact;
  limits: LoopLimits;
  logger: Logger;
}
