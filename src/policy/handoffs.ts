import type { Carried, RunSpec } from '../log/entries.ts';
import { currentLeg, iterationsLeft, type RunState } from '../log/state.ts';
import type { RunSettings } from '../protocol/chat-request.ts';
import { type Agent, type Agents, type Merged, toolsOfAgent } from './agents.ts';
import type { Permissions } from './roles.ts';

/** The caller's program depends on these, so they win over the new agent's, as they would in a request to it. */
const CALLERS_OWN: string[] = ['context', 'response_schema', 'step_mode'] satisfies (keyof RunSettings)[];

/** These were chosen for the first agent, and mean nothing to another. */
const FIRST_AGENTS: string[] = ['agent', 'system', 'tools', 'tool_choice'] satisfies (keyof RunSettings)[];

type Limits = Pick<RunSpec, 'maxIterations' | 'maxTotalTokens' | 'timeoutMs' | 'onMaxIterations'>;

/** Every agent that a run of this one could come to be. */
export function reachableFrom(agents: Agents, name: string | undefined): string[] {
  const found = new Set(agents.get(name)?.handoffs);
  for (const each of found) for (const next of agents.get(each)?.handoffs ?? []) found.add(next);
  return [...found];
}

/** Of a caller's settings, those that hold for an agent whom the caller did not choose. */
export function settingsFor(target: Agent, given: RunSettings, agents: Agents): RunSettings {
  const locked: string[] = agents.lockedIn(target);
  const holds = (field: string) =>
    !FIRST_AGENTS.includes(field) && !locked.includes(field) && (CALLERS_OWN.includes(field) || !(field in target));
  const settings: RunSettings = Object.fromEntries(Object.entries(given).filter(([field]) => holds(field)));
  const clientTools = locked.includes('tools') ? [] : (given.tools ?? []).filter((tool) => typeof tool !== 'string');
  if (clientTools.length > 0) settings.tools = [...(target.tools ?? toolsOfAgent(target)), ...clientTools];
  return settings;
}

/** What a request to the new agent would have come to. Throws where there could be none. */
export function mergeFor(name: string, carried: Carried | undefined, agents: Agents, allowed: Permissions): Merged {
  const { settings: given = {}, addedTools } = carried ?? {};
  const target = agents.get(name) ?? {};
  // A lock on the schema refuses the handoff: dropping it would leave the caller without its `output`.
  const schema = given.response_schema && { response_schema: given.response_schema };
  const merged = agents.merge({ ...settingsFor(target, given, agents), ...schema, agent: name }, {}, [], allowed);
  return {
    ...merged,
    given,
    addedTools: agents.lockedIn(target).includes('tools') ? undefined : addedTools,
    // The caller did not name them, so the agent comes without those that the roles rule out.
    hasAgentsTools: true,
  };
}

/** A run keeps its limits. The new agent's own can only tighten them, and count from the handoff. */
export function limitsAfter(run: Limits, target: Agent | undefined, spent = NOTHING): Limits {
  const least = (limit: number | undefined, own: number | undefined, used: number) =>
    own === undefined ? limit : Math.min(limit ?? Infinity, used + own);
  return {
    maxIterations: Math.min(run.maxIterations, spent.iterations + (target?.max_iterations ?? Infinity)),
    maxTotalTokens: least(run.maxTotalTokens, target?.max_total_tokens, spent.tokens),
    timeoutMs: least(run.timeoutMs, target?.timeout_ms, spent.ms),
    onMaxIterations: target?.on_max_iterations ?? run.onMaxIterations,
  };
}

const NOTHING = { iterations: 0, tokens: 0, ms: 0 };

export function spentBy(state: RunState): typeof NOTHING {
  const leg = currentLeg(state);
  return {
    iterations: state.spec.maxIterations - iterationsLeft(state),
    tokens: state.tokensUsed + state.tokensBelow - leg.tokensUsed,
    ms: Math.ceil(state.activeMs - leg.activeMs),
  };
}
