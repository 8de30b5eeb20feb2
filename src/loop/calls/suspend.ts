import type { ActiveRun } from '../../live/active-run.ts';
import { isHeld } from '../../log/calls.ts';
import type { Call, RunState } from '../../log/state.ts';
import type { ResultCode } from '../../protocol/events.ts';
import { clock } from '../../support/clock.ts';
import { isObject } from '../../support/json.ts';
import { head } from '../../support/text.ts';
import { isWebUrl } from '../../support/urls.ts';
import { type Question, type QuestionAnswer, Suspension, withDefaults } from '../../tools/question.ts';
import { type CallResult, failure } from '../../tools/result.ts';
import type { LoopDependencies } from '../dependencies.ts';
import type { Execution, OpenQuestion } from './execution.ts';
import { MAX_HELD_CALLS } from './held-calls.ts';

const MAX_WAITS = 100;
const MAX_MESSAGE_CHARS = 10_000;
const MAX_QUESTION_CHARS = 100_000;
const MAX_STATE_CHARS = 1_000_000;

/** Makes a call wait for the answer to its tool's question. Returns a result where the question cannot be put. */
export async function suspend(
  run: ActiveRun,
  call: Call,
  execution: Execution,
  asked: Suspension | OpenQuestion,
  durationMs: number,
  deps: LoopDependencies,
): Promise<CallResult | undefined> {
  const isOpen = !(asked instanceof Suspension);
  const { message } = asked.question;
  const question = { ...asked.question, ...(message && { message: head(deps.redact(message), MAX_MESSAGE_CHARS) }) };
  const left = isOpen ? { isHeld: true as const, state: undefined } : asked.options;
  const isFull = isOpen && deps.heldCalls.isFull;
  const [code, why] = obstacleTo(question, left.state, isFull, call, run.state) ?? [];
  if (code && why) {
    execution.stop('cancelled', why);
    return failure(code, why, isOpen && !call.started?.repeatable);
  }
  const wait = { ...question, expiresAt: clock.now() + deps.limits.waitTimeoutMs };
  run.append({ type: 'call.suspended', step: call.step, wait, ...left, durationMs });
  if (isOpen) await run.commit().finally(() => deps.heldCalls.hold(run.state, call, execution, asked));
  return undefined;
}

function obstacleTo(
  question: Question,
  state: unknown,
  isFull: boolean,
  { hidden, earlierWaits = 0 }: Call,
  { spec }: RunState,
): [ResultCode, string] | undefined {
  const fail = (why: string): [ResultCode, string] => ['failed', `The tool has a question for the user, but ${why}.`];
  if (question.kind === 'sign_in' && !isWebUrl(URL.parse(question.url)))
    return fail('its link is no http:// or https:// address');
  if (JSON.stringify(question).length > MAX_QUESTION_CHARS || JSON.stringify(state ?? '').length > MAX_STATE_CHARS)
    return fail('it is too large');
  if (earlierWaits >= MAX_WAITS) return fail(`it has asked ${MAX_WAITS} times already`);
  if (spec.unattended && question.kind === 'sign_in')
    return ['denied', `The user must first visit ${question.url} and then ask again. ${question.message ?? ''}`.trim()];
  if (spec.unattended)
    return ['denied', `The tool needs an answer that cannot be asked for in this chat. It asked: ${question.message}`];
  if (hidden && question.kind === 'input')
    return ['denied', 'The tool has a question for the user, who may not see what this tool says.'];
  return isFull ? fail(`${MAX_HELD_CALLS} others are open on this server`) : undefined;
}

/** What a suspended tool is told. */
export function answerOf({ wait, reply }: NonNullable<Call['suspension']>): QuestionAnswer {
  if (reply?.type === 'approved') return { action: 'accept' };
  if (reply?.type === 'result' && wait.kind === 'input' && isObject(reply.result))
    return { action: 'accept', content: withDefaults(wait.schema, reply.result) };
  return { action: reply?.type === 'denied' && !reply.dismissed ? 'decline' : 'cancel' };
}

/** The result of a call that waited and will not go on. A tool whose work was open may have done part of it. */
export const unfinished = (call: Call, code: ResultCode, why: string): CallResult =>
  failure(code, `The tool did not finish: ${why}`, isHeld(call) && !call.started?.repeatable);

/** The result that the end of a question's wait decides, if the tool is not to hear of it. */
export function resultOfQuestion(call: Call): CallResult | undefined {
  const { wait, reply, hearsRefusal, isHeld: isOpen } = call.suspension ?? {};
  const what = wait?.kind === 'sign_in' ? 'sign in' : 'answer its question';
  if (reply?.type === 'expired') return unfinished(call, 'timeout', `the user did not ${what} in time.`);
  if (reply?.type !== 'denied' || hearsRefusal || isOpen) return undefined;
  return unfinished(
    call,
    'denied',
    `the user chose not to ${what}.${reply.reason ? ` The reason: ${reply.reason}` : ''}`,
  );
}
