import type { Ticket } from '../files/ticket.ts';
import { isDeferred, isQuestion, shownCalls } from '../log/calls.ts';
import type { Reply, Wait } from '../log/entries.ts';
import type { Call, RunState } from '../log/state.ts';
import { validatedArguments } from '../loop/calls/arguments.ts';
import { toolOf } from '../loop/calls/lookup.ts';
import { type Caller, mayAnswer } from '../policy/caller.ts';
import { type Attachment, attachmentsOf } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { ReplyRequest } from '../protocol/resume-request.ts';
import { stepId } from '../protocol/stream.ts';
import { type Posting, replyPosting } from '../store/inbox-store.ts';
import { clock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { canonicalExact } from '../support/exact-json.ts';
import { isObject, type JsonObject } from '../support/json.ts';
import { quote } from '../support/text.ts';
import { checkIfPossible } from '../tools/caller-schema.ts';
import { refuseRounded } from '../tools/long-integers.ts';
import type { OwnersTools } from '../tools/owners-tools.ts';
import { withDefaults } from '../tools/question.ts';

/** Other protocols' results may have files, which have been stored. */
export type CallAnswer = ReplyRequest & { attachments?: Attachment[] };

const ONLY_CALLBACK = 'waits for a callback, which only the holder of its token can send.';

export const isOverdue = ({ wait }: Call): boolean => wait !== undefined && wait.expiresAt <= clock.now();

/** Puts stored files in place of the answers' attachments. */
export async function storeAttachments(answers: CallAnswer[], ticket: Ticket): Promise<void> {
  for (const answer of answers) {
    const { attachments: content } = answer;
    const results = content ? [{ role: 'tool' as const, tool_call_id: '', content }] : [];
    for (const stored of await ticket.store(results)) answer.attachments = attachmentsOf(stored);
  }
}

/** Checks a caller's answer to a call, and makes it an item for the run's inbox. */
export async function postingFor(
  caller: Caller,
  state: RunState,
  answer: CallAnswer,
  makerOf: (call: Call) => Promise<{ state: RunState; tools: OwnersTools }>,
): Promise<Posting> {
  const call = state.iterations.flatMap(shownCalls).find(({ step }) => stepId(step) === answer.step_id);
  const refuse = (why: string) => new Refusal('invalid_request', `answers: ${quote(answer.step_id)} ${why}`);
  if (!call?.wait) throw refuse('is not a call that waits for an answer.');
  // An approval that is sent again, because its response was lost, finds the call deferred.
  if (isDeferred(call) && !(answer.approve && call.approval)) throw refuse(ONLY_CALLBACK);
  const reply = replyOf(answer);
  const earlier = earlierWaitMeant(caller, state, call, answer);
  const { role } = earlier ?? call.wait;
  if (!mayAnswer(caller, state, role)) {
    throw new Refusal(
      'forbidden',
      `${answer.step_id} waits for ${role ? `someone with the role ${quote(role)}` : "the run's owner"}.`,
    );
  }
  // That wait has had its reply, so the inbox takes this for a repeat, or refuses it.
  if (earlier) return replyPosting({ ...call, earlierWaits: earlier.wait }, reply, caller.owner);
  if ((answer.question ?? 0) > (call.earlierWaits ?? 0)) throw refuse(`has asked no question ${answer.question}.`);
  if (!call.reply && (call.result || isOverdue(call)))
    throw new Refusal('already_answered', `${answer.step_id} no longer waits: it has expired, or the run was stopped.`);
  const { wait, earlierWaits } = call;
  const maker = await makerOf(call);
  const problem = reply.type === 'denied' ? undefined : await problemWith(answer, wait, call, maker.state, maker.tools);

  if (problem) throw refuse(problem);
  return replyPosting({ ...call, earlierWaits }, reply, caller.owner);
}

function replyOf({ approve, cancel, reason, arguments: edited, result, success, attachments }: CallAnswer): Reply {
  if (cancel || approve === false)
    return { type: 'denied', reason: reason ?? undefined, dismissed: cancel ?? undefined };
  if (approve) return { type: 'approved', arguments: edited ? canonicalExact(edited) : undefined };
  return { type: 'result', result, success: success ?? true, attachments };
}

/** A response can get lost, so an answer may come again when its call has gone on to a question. */
function earlierWaitMeant(
  { owner }: Caller,
  state: RunState,
  { wait, approval, earlierWaits = 0 }: Call,
  { question, approve }: CallAnswer,
): { wait: number; role?: string } | undefined {
  if (wait?.kind === 'callback') return approval;
  if (question != null) return question < earlierWaits ? { wait: question } : undefined;
  if (!approve || !isQuestion(wait)) return undefined;
  return wait?.kind === 'input' || owner !== state.owner ? approval : undefined;
}

async function problemWith(
  answer: CallAnswer,
  wait: Wait,
  call: Call,
  state: RunState,
  tools: OwnersTools,
): Promise<string | undefined> {
  const { approve, arguments: edited, result, success } = answer;
  switch (wait.kind) {
    case 'client_tool':
      return approve ? 'is a client tool, and needs a result.' : undefined;
    case 'input':
      if (!isObject(result) || success === false)
        return 'has a question, and needs an object as its result, or approve: false.';
      return misfitOf(wait.schema, result).catch((error) => `cannot take that result. ${messageOf(error)}`);
    case 'callback':
      return ONLY_CALLBACK;
    case 'sign_in':
      return approve && !edited ? undefined : 'waits for a sign-in, and needs approve alone.';
    case 'approval': {
      if (!approve) return 'waits for approval, and needs approve.';
      const tool = toolOf(state.spec, tools, call.name) ?? tools.get(call.name);
      if (edited && (call.hidden || tool?.policy.visibility === 'name'))
        return 'has hidden arguments, which cannot be edited.';
      if (!tool || !edited) return undefined;
      return validatedArguments(state, tool, edited).then(
        () => undefined,
        (error) => `cannot run so. ${messageOf(error)}`,
      );
    }
  }
}

async function misfitOf(schema: JsonObject, result: JsonObject): Promise<string | undefined> {
  refuseRounded(result, 'the result');
  const checked = await checkIfPossible(schema, withDefaults(schema, result));
  return checked.valid ? undefined : `needs a result that fits its schema: ${checked.problems.join('; ')}.`;
}
