import { Ticket } from '../../files/ticket.ts';
import { madeCall } from '../../hooks/observations.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import type { Call } from '../../log/state.ts';
import type { Redact } from '../../support/redact.ts';
import { type CallResult, cut, failure, MAX_RESULT_CHARS, type RawResult, resultOf } from '../../tools/result.ts';
import type { ToolFile } from '../../tools/tool.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { repeatsOf } from './repeats.ts';

// The way of a result from its tool into the log.

/** Leaves room for the note on a cut result, which would otherwise be cut off in its turn. */
const CUT_NOTE_CHARS = 200;

/** What `afterToolCall` makes of the result of a tool that has run. What it has not passed is dropped. */
export async function reviewResult(
  run: ActiveRun,
  call: Call,
  raw: RawResult,
  { hooks, redact }: LoopDependencies,
): Promise<RawResult> {
  const { content, code, sources = [], durationMs, maxChars, mayHaveRun } = raw;
  if (code === 'cancelled') return raw;
  const { id, name, args } = madeCall(call.id, call.name, call.revised ?? call.arguments);
  const given = { id, name, args, result: content, success: !code, sources };
  const verdict = await run.unlessInterrupted(hooks.ask('afterToolCall', run.state, given));
  const withheld = (as: 'cancelled' | 'denied', why: string) => ({
    ...failure(as, `The tool ran, but its result is withheld: ${why}.`, !call.started?.repeatable),
    durationMs,
  });
  if (!verdict) return withheld('cancelled', 'the run was stopped before that had been checked');
  if (verdict.hasFailed) return withheld('denied', 'the check of it failed');
  if (verdict.result === undefined || verdict.result === content) return raw;
  const replaced = resultOf(verdict.result, redact);
  return { ...replaced, code: replaced.code ?? code, mayHaveRun, durationMs, maxChars };
}

/** Stores a result's images and files, and logs it. */
export async function keepResult(run: ActiveRun, call: Call, raw: RawResult, deps: LoopDependencies): Promise<void> {
  const { newFiles, ...given } = raw;
  const stored = given.images || newFiles ? await withStored(run, call, given, newFiles, deps) : given;
  const result = fitted(run, redacted(stored, deps.redact));
  const repeats = repeatsOf(run.state, call, result);
  run.append({ type: 'call.finished', step: call.step, result: repeats ? { ...result, repeats } : result });
}

const redacted = (result: CallResult, redact: Redact) => ({ ...result, content: redact(result.content) });

/** Short of memory, a run keeps of a result only what the model reads. */
function fitted(run: ActiveRun, result: CallResult): CallResult {
  const limit = result.maxChars ?? MAX_RESULT_CHARS;
  const { images, ...text } = result;
  if ((!images && text.content.length <= limit) || run.hasRoomFor(result)) return result;
  const note = images ? `\n[Images left out: ${images.length}. The server had no memory to spare for them.]` : '';
  run.noticeOnce('limit_reached', 'The server is short of memory, so long results of tools are cut.');
  return { ...text, content: cut(text.content, Math.max(0, limit - CUT_NOTE_CHARS)) + note };
}

/** The call has had its effect, so its result is logged whatever happens here: at worst with its images in it, and no files. */
async function withStored(
  { state, files: store }: ActiveRun,
  { hidden }: Call,
  result: CallResult,
  newFiles: ToolFile[] = [],
  { limits, logger }: LoopDependencies,
): Promise<CallResult> {
  const ticket = new Ticket(store, { owner: state.owner, conversationId: state.conversation?.id });
  const without = (count: number, why: string) =>
    result.content + (count > 0 ? `\n[Files left out: ${count}. ${why}]` : '');
  const fitting = newFiles.filter(({ data }) => Buffer.byteLength(data) <= limits.maxFileBytes);
  try {
    const images = result.images && (await ticket.storeImages(result.images));
    const files = await ticket.storeFiles(fitting, { isListed: !hidden });
    await ticket.keepFor(state.id);
    const content = without(newFiles.length - fitting.length, `A file may have ${limits.maxFileBytes} bytes.`);
    return { ...result, content, images, files: files.length > 0 ? files : undefined };
  } catch (error) {
    logger.warn({ err: error, run_id: state.id }, "a tool's images or files could not be stored");
    return { ...result, content: without(newFiles.length, 'They could not be stored.') };
  } finally {
    await ticket.close();
  }
}
