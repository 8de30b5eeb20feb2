import { Ticket } from '../../files/ticket.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import type { Reply, RunSpec } from '../../log/entries.ts';
import { type Call, isQuestion, isUnderWay, isWaiting, openCalls } from '../../log/state.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import { mendToolName } from '../../model/tool-names.ts';
import { quote, suggestion } from '../../support/text.ts';
import { type CallResult, cut, failure, MAX_RESULT_CHARS, resultOf } from '../../tools/result.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { applyRules } from '../rules.ts';
import { authorizeCall } from './authorize.ts';
import { deferredOf, standInOf, type ToolLookup, toolOf } from './client-tool.ts';
import { execute } from './execute.ts';
import { repeatsOf } from './repeats.ts';
import { resultOfQuestion, unfinished } from './suspend.ts';

/** Leaves room for the note on a cut result, which would otherwise be cut off in its turn. */
const CUT_NOTE_CHARS = 200;

/** Runs calls side by side until each has a result or waits for the caller. An answer may start one at any time. */
export async function runTools(run: ActiveRun, deps: LoopDependencies): Promise<void> {
  const running = new Map<Call, Promise<void>>();
  let queue: Call[] = [];
  let queuedAt: number | undefined;
  const start = async (call: Call) => {
    try {
      const result = await runCall(run, call, deps);
      if (result?.images) result.images = await storedImages(run, result.images, deps);
      if (result) finish(run, call, fitted(run, { ...result, content: deps.redact(result.content) }));
    } catch (error) {
      run.abandon(error);
    }
    running.delete(call);
    // Its answer may have come while it was still counted as running.
    if (call.suspension?.reply && !call.result) queuedAt = undefined;
  };
  for (;;) {
    // Only word from outside makes another call ready.
    if (queuedAt !== run.state.inboxRead) {
      queuedAt = run.state.inboxRead;
      queue = openCalls(run.state)
        .filter((call) => !isWaiting(call) && !running.has(call))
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

/** Short of memory, a run keeps of a result only what the model reads. */
function fitted(run: ActiveRun, result: CallResult): CallResult {
  const limit = result.maxChars ?? MAX_RESULT_CHARS;
  const { images, ...text } = result;
  if ((!images && text.content.length <= limit) || run.hasRoomFor(result)) return result;
  const note = images ? `\n[Images left out: ${images.length}. The server had no memory to spare for them.]` : '';
  run.noticeOnce('limit_reached', 'The server is short of memory, so long results of tools are cut.');
  return { ...text, content: cut(text.content, Math.max(0, limit - CUT_NOTE_CHARS)) + note };
}

/** The call has had its effect, so its result is logged whatever happens here: at worst with the images in it. */
async function storedImages({ state, files }: ActiveRun, images: string[], deps: LoopDependencies): Promise<string[]> {
  const ticket = new Ticket(files, { owner: state.owner, conversationId: state.conversation?.id });
  try {
    const stored = await ticket.storeImages(images);
    await ticket.keepFor(state.id);
    return stored;
  } catch (error) {
    deps.logger.warn({ err: error, run_id: state.id }, "a tool's images could not be stored as files");
    return images;
  } finally {
    await ticket.close();
  }
}

function finish(run: ActiveRun, call: Call, result: CallResult): void {
  const repeats = repeatsOf(run.state, call, result);
  run.append({ type: 'call.finished', step: call.step, result: repeats ? { ...result, repeats } : result });
}

export function skipCall(run: ActiveRun, call: Call, code: 'cancelled' | 'not_run', why: string): void {
  // The caller has been told to run a client tool, and may have done so.
  const handedOut = isWaiting(call) && call.wait?.kind === 'client_tool';
  const skipped = handedOut
    ? failure(code, `No result came before ${why}.`, true)
    : call.suspension
      ? unfinished(call, code, `${why}.`)
      : failure(code, `The tool was not run: ${why}.`);
  run.append({ type: 'call.finished', step: call.step, result: resultFromLog(call) ?? skipped });
}

/** Nothing comes of a call that has been put to the caller, or that the run was interrupted before. */
async function runCall(run: ActiveRun, call: Call, deps: LoopDependencies): Promise<CallResult | undefined> {
  const known = resultFromLog(call);
  if (known) return known;
  const tool = toolOf(run.state.spec, deps.tools, call.name) ?? standInOf(run.state.spec, deps.tools, call.name);
  if (!tool) return unknownTool(run.state.spec, deps.tools, call.name);

  const verdict = await run.unlessInterrupted(authorizeCall(run, call, tool, deps));
  if (!verdict || run.interrupted) return undefined;
  if (verdict.type === 'wait') {
    run.append({ type: 'call.waiting', step: call.step, wait: verdict.wait, arguments: verdict.arguments });
    return undefined;
  }
  if (verdict.rewritten) run.append({ type: 'call.rewritten', step: call.step, arguments: verdict.rewritten });
  if (verdict.type === 'refuse') return verdict.result;
  const quiet = run.quietPeriod();
  if (quiet) await run.unlessInterrupted(quiet);
  const permit = deps.tools.permitFor(tool);
  try {
    if (permit) await run.unlessInterrupted(permit.granted);
    return run.interrupted || run.leaving ? undefined : await execute(run, call, tool, verdict.args, deps);
  } finally {
    permit?.release();
  }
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
function resultFromLog(call: Call): CallResult | undefined {
  const { started, reply, wait } = call;
  // Only a crash leaves a call under way.
  if (isUnderWay(call) && !started?.repeatable)
    return failure('outcome_unknown', 'The server was interrupted while this tool ran.', true);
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
