import type { ActiveRun } from '../live/active-run.ts';
import { openCalls, type RunState } from '../log/state.ts';
import { type ToolLookup, toolOf } from './calls/client-tool.ts';

/** What the roles and agents in force say of a run. */
export interface Ruling {
  /** Why it may not go on at all. */
  forbidden: string | undefined;
  /** Asked of the server's own tools. */
  allowsTool(name: string): boolean;
}

export type Judge = (state: RunState) => Ruling;

/** Holds a run to rules that have tightened since it started. It can lose by this, and never gain. */
export function applyRules(run: ActiveRun, { judge, tools }: { judge: Judge; tools: ToolLookup }): void {
  const { state } = run;
  const { spec } = state;
  for (const { step, name, hidden } of openCalls(state)) {
    if (!hidden && toolOf(spec, tools, name)?.policy.visibility === 'name') run.append({ type: 'call.hidden', step });
  }
  if (run.interrupted) return;
  const { forbidden, allowsTool } = judge(state);
  if (forbidden) {
    run.fail({ code: 'forbidden', message: forbidden, retryable: false });
    return;
  }
  const names = spec.tools.filter((name) => !allowsTool(name) && !toolOf(spec, tools, name)?.runsOnClient);
  if (names.length === 0) return;
  // Out of the prompt too: a hosted tool is run by the provider that it is offered to.
  run.append({ type: 'tools.withdrawn', names });
  run.notice('tool_unavailable', `This run is no longer allowed to use ${names.join(', ')}.`);
}
