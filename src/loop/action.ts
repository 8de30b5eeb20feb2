import type { Attempt, DropScope, Outcome, RunFailure } from '../log/entries.ts';
import type { Call } from '../log/state.ts';
import type { Model, ModelCatalog } from '../model/catalog.ts';
import type { ProviderHealth } from '../model/health.ts';
import type { JsonObject } from '../support/json.ts';
import type { Plan } from './compaction/plan.ts';
import type { PromptSources } from './model/prompt.ts';

/** Everything that a run can do next. An `attempt` is a failed answer, which the action withdraws or keeps. */
export type Action =
  | { type: 'direct_call' }
  | { type: 'call_model'; model: Model }
  | { type: 'compact'; model: Model; plan: Plan }
  /** A model that has `failed` is not tried again in this run. One that was only resting may be. */
  | { type: 'switch_model'; model: Model; failed: boolean; why: string; attempt?: Attempt }
  | { type: 'shrink_prompt'; window: number; attempt: Attempt }
  | { type: 'drop_media'; scope: DropScope; why: string; attempt: Attempt }
  | { type: 'drop_unanswered'; why: string; attempt: Attempt }
  | { type: 'skip_summary'; why: string }
  | { type: 'run_tools' }
  | { type: 'skip_calls'; calls: Call[]; code: 'cancelled' | 'not_run'; why: string }
  | { type: 'try_handoff'; call: Call; agent: string }
  | { type: 'change_agent'; agent: string }
  | { type: 'confirm_agent' }
  | { type: 'check_output'; schema: JsonObject }
  | { type: 'join_messages' }
  /** The run starts to stop. It ends once its open calls have results. */
  | { type: 'fail'; failure: RunFailure; attempt?: Attempt }
  | { type: 'pause' }
  | { type: 'wait_for_children' }
  | { type: 'end'; outcome: Outcome };

/** What a decision goes by, beside the run's own state. It is only read. */
export interface Facts extends PromptSources {
  models: Pick<ModelCatalog, 'find'>;
  health: Pick<ProviderHealth, 'isResting'>;
  /** Whether the run has a `beforeModelCall` hook. */
  isDirected: boolean;
  /** How many crashes count against the run. */
  crashes: number;
}
