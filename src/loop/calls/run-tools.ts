import type { ActiveRun } from '../../live/active-run.ts';
import { awaitsChild, isDeferred, isQuestion, isReady, isUnderWay, isWaiting, openCalls } from '../../log/calls.ts';
import type { Reply, RunSpec } from '../../log/entries.ts';
import type { Call, RunState } from '../../log/state.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import { mendToolName } from '../../model/tool-names.ts';
import { quote, suggestion } from '../../support/text.ts';
import { targetOf } from '../../tools/agent-tools.ts';
import { type CallResult, failure, type RawResult, resultOf } from '../../tools/result.ts';
import type { Action } from '../action.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { applyRules } from '../rules.ts';
import { authorizeCall } from './authorize.ts';
import { defer, isLeftToCallback, resultOfCallback } from './deferral.ts';
import { delegate } from './delegate.ts';
import { execute } from './execute.ts';
import { keepResult, reviewResult } from './keep-result.ts';
import { deferredOf, standInOf, type ToolLookup, toolOf } from './lookup.ts';
import { resultOfQuestion, unfinished } from './suspend.ts';

type Skip = Extract<Action, { type: 'skip_calls' }>;

/** Runs calls side by side until each has a result or waits for the caller. An answer may start one at any time. */
export async function runTools(run: ActiveRun, deps: LoopDependencies): Promise<void> {
  const running = new Map<Call, Promise<void>>();
  let queue: Call[] = [];
  let queuedAt: number | undefined;
  const start = async (call: Call) => {
    try {
      const result = await runCall(run, call, deps);
      if (result) await keepResult(run, call, result, deps);
    } catch (error) {
      run.abandon(error);
    }
    running.delete(call);
    // Its answer may have come while it was still counted as running.
    if (((call.suspension ?? call.callback)?.reply ?? call.child?.result) && !call.result) queuedAt = undefined;
  };
  for (;;) {
    // Only word from outside makes another call ready.
    if (queuedAt !== run.state.inboxRead) {
      queuedAt = run.state.inboxRead;
      queue = openCalls(run.state)
        .filter((call) => isReady(call) && !running.has(call) && !targetOf(run.state.spec, 'handoffs', call.name))
        .reverse();
      // A reply may have come with other roles, while the run was being driven.
      if (queue.some(({ reply }) => reply)) applyRules(run, deps);
    }
    while (running.size < deps.limits.maxParallelTools && !run.interrupted && !run.leaving) {
      const call = queue.pop();
      if (!call) break;
      running.set(call, start(call));
    }
    if (running.size === 0) return;
    await Promise.race([...running.values(), run.nextPost()]);
  }
}

export async function skipCall(run: ActiveRun, call: Call, { code, why }: Skip, deps: LoopDependencies): Promise<void> {
  if (awaitsChild(call)) return run.append({ type: 'child.cancelled', step: call.step });
  if (call.child?.result) return keepResult(run, call, await takeResult(run, call, call.child.result, deps), deps);
  run.append({ type: 'call.finished', step: call.step, result: resultFromLog(call) ?? skipped(call, code, why) });
}

function skipped(call: Call, code: Skip['code'], why: string): CallResult {
  // The work has been given to a client, or to whoever was to call back, and may have been done.
  if ((isWaiting(call) && call.wait?.kind === 'client_tool') || isDeferred(call))
    return failure(code, `No result came before ${why}.`, true);
  return call.suspension ? unfinished(call, code, `${why}.`) : failure(code, `The tool was not run: ${why}.`);
}

/** Nothing comes of a call that has been put to the caller, or that the run was interrupted before. */
async function runCall(run: ActiveRun, call: Call, deps: LoopDependencies): Promise<RawResult | undefined> {
  if (isLeftToCallback(call)) return takeCallback(run, call, deps);
  if (call.child?.result) return takeResult(run, call, call.child.result, deps);
  const known = resultFromLog(call);
  if (known) return known;
  const spec = asOffered(run.state);
  const tool = toolOf(spec, deps.tools, call.name) ?? standInOf(spec, deps.tools, call.name);
  if (!tool) return unknownTool(spec, deps.tools, call.name);

  const verdict = await run.unlessInterrupted(authorizeCall(run, call, tool, deps));
  if (!verdict || run.interrupted) return undefined;
  if (verdict.type === 'wait') {
    run.append({ type: 'call.waiting', step: call.step, wait: verdict.wait, arguments: verdict.arguments });
    return undefined;
  }
  if (verdict.rewritten) run.append({ type: 'call.rewritten', step: call.step, arguments: verdict.rewritten });
  if (verdict.type === 'refuse') return verdict.result;
  const agent = targetOf(run.state.spec, 'delegates', call.name)?.agent;
  if (agent) return delegate(run, call, tool, { agent, text: (verdict.args as { task: string }).task }, deps);
  const quiet = run.quietPeriod();
  if (quiet) await run.unlessInterrupted(quiet);
  const permit = deps.tools.permitFor(tool);
  let result: RawResult | undefined;
  try {
    if (permit) await run.unlessInterrupted(permit.granted);
    if (!run.interrupted && !run.leaving) result = await execute(run, call, tool, verdict.args, deps);
  } finally {
    permit?.release();
  }
  return result && reviewed(run, call, result, deps);
}

/** A search finds only what `beforeModelCall` has left on offer. */
function asOffered({ spec, iterations }: RunState): RunSpec {
  const lists = iterations.at(-1)?.direction?.tools;
  return spec.search && lists ? { ...spec, search: { ...spec.search, scope: [...spec.search.scope, ...lists] } } : spec;
}

function takeCallback(run: ActiveRun, call: Call, deps: LoopDependencies) {
  const result = isDeferred(call) ? resultOfCallback(call) : defer(run, call, deps);
  return result && takeResult(run, call, result, deps);
}

const reviewed = (run: ActiveRun, call: Call, result: RawResult, deps: LoopDependencies) =>
  deps.hooks.has('afterToolCall', run.state.spec.agent) ? reviewResult(run, call, result, deps) : result;

/** One that has come from outside: a callback's, or a child's. */
function takeResult(run: ActiveRun, call: Call, given: RawResult, deps: LoopDependencies) {
  const result = { ...given, maxChars: toolOf(run.state.spec, deps.tools, call.name)?.policy.maxResultChars };
  return reviewed(run, call, result, deps);
}

function unknownTool(spec: RunSpec, registry: ToolLookup, written: string): CallResult {
  // The model knows the tools by their aliases.
  const aliases = new ToolAliases(spec.tools);
  const offered = spec.tools.filter((name) => toolOf(spec, registry, name)).map((name) => aliases.aliasOf(name));
  const known = [...offered, ...(deferredOf(spec, registry)?.names() ?? [])];
  const nearest = suggestion(mendToolName(written, known) ?? written, known);
  const advice = `Use only the tools on offer${spec.search ? `, and those that ${spec.search.find} gives` : ''}.`;
  return failure('unknown_tool', `There is no tool named ${quote(written)}.${nearest} ${advice}`);
}

/** The result that the log already decides. */
export function resultFromLog(call: Call): CallResult | undefined {
  const { started, reply, wait } = call;
  // Only a crash leaves a call under way.
  if (isUnderWay(call) && !started?.repeatable)
    return failure('outcome_unknown', 'The server was interrupted while this tool ran.', true);
  // A callback's result is still to be reviewed.
  if (isDeferred(call)) return undefined;
  if (isQuestion(wait)) return resultOfQuestion(call);
  return reply && resultOfReply(reply, wait?.kind === 'client_tool');
}

function resultOfReply(reply: Reply, onClient: boolean): CallResult | undefined {
  switch (reply.type) {
    case 'approved':
    case 'withdrawn':
      return undefined;
    case 'denied':
      return failure(
        'denied',
        `The call was denied, and the tool was not run.${reply.reason ? ` The reason: ${reply.reason}` : ''}`,
      );
    case 'result':
      return { ...resultOf(reply.result), attachments: reply.attachments, code: reply.success ? undefined : 'failed' };
    case 'expired':
      return onClient
        ? failure('timeout', 'The caller gave no result in time.', true)
        : failure('timeout', 'Nobody approved the call in time, so the tool was not run.');
  }
}
