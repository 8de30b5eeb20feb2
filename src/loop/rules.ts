import { isDeepStrictEqual } from 'node:util';
import type { ActiveRun } from '../live/active-run.ts';
import { openCalls } from '../log/calls.ts';
import type { RunState } from '../log/state.ts';
import { agentToolNames } from '../tools/agent-tools.ts';
import { inScope, mayMatchUnder, prefixOf, type ToolScope } from '../tools/tool-set.ts';
import { deferredOf, isSignInTool, type ToolLookup, toolOf } from './calls/lookup.ts';

const MAX_NAMED = 20;

/** What the roles and agents in force say of a run. */
export interface Ruling {
  /** Why it may not go on at all. */
  forbidden: string | undefined;
  /** Which of the server's own tools it may use. */
  tools: ToolScope;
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
  const { forbidden, tools: allowed } = judge(state);
  if (forbidden) {
    run.fail({ code: 'forbidden', message: forbidden, retryable: false });
    return;
  }
  // First, or a tool that has left the prompt would count as a deferred one.
  narrowSearch(run, allowed, tools);
  withdrawListed(run, allowed);
}

function withdrawListed(run: ActiveRun, allowed: ToolScope): void {
  const { tools, search, signIns, clientTools } = run.state.spec;
  const allows = inScope(allowed);
  // Whether the owner may use another agent is asked when it is called.
  const reaching = agentToolNames(run.state.spec);
  const isExempt = (name: string) =>
    reaching.includes(name) ||
    name === search?.find ||
    name === search?.use ||
    clientTools?.some((tool) => tool.name === name) ||
    (isSignInTool(name) && signIns?.awaited.includes(prefixOf(name)) && mayMatchUnder(prefixOf(name), allowed));
  const names = tools.filter((name) => !allows(name) && !isExempt(name));
  if (names.length === 0) return;
  // Out of the prompt too: a hosted tool is run by the provider that it is offered to.
  run.append({ type: 'tools.withdrawn', names });
  reportLost(run, names);
}

/** It compares patterns, and looks at names only where a rule has changed. */
function narrowSearch(run: ActiveRun, allowed: ToolScope, registry: ToolLookup): void {
  const { spec } = run.state;
  const scope = spec.search?.scope;
  const added = allowed.filter((list) => !list.includes('*') && scope?.every((had) => !isDeepStrictEqual(had, list)));
  if (added.length === 0) return;
  const allows = inScope(added);
  const lost = deferredOf(spec, registry)
    ?.names()
    .filter((name) => !allows(name));
  for (const patterns of added) run.append({ type: 'search.narrowed', patterns });
  if (lost?.length) reportLost(run, lost);
}

function reportLost(run: ActiveRun, names: string[]): void {
  const others = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  run.notice(
    'tool_unavailable',
    `This run is no longer allowed to use ${names.slice(0, MAX_NAMED).join(', ')}${others}.`,
  );
}
