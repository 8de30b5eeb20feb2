import { isDeferred, isQuestion, waitingCalls } from '../log/calls.ts';
import type { Asked, Wait } from '../log/entries.ts';
import { fingerprintOf, type Tail } from '../log/posted-history.ts';
import type { RunState } from '../log/state.ts';
import { callIdAt } from '../protocol/call-ids.ts';
import { type ChatRequest, type ClientTool, type RunSettings, settingsOf } from '../protocol/chat-request.ts';
import { attachmentsOf, textOf } from '../protocol/messages.ts';
import type { ReplyRequest } from '../protocol/resume-request.ts';
import { stepId } from '../protocol/stream.ts';
import { hashOf, isObject, type JsonObject } from '../support/json.ts';
import type { CallAnswer } from './answers.ts';

/** A yes or a no: to a call, or to its `question`. A yes to a form has the `result`. */
export type Approval = Omit<ReplyRequest, 'step_id' | 'success'>;

/** One request of another protocol, in this server's terms. Its messages are the client's whole history. */
export interface ProtocolRequest {
  request: ChatRequest;
  addedTools?: ClientTool[];
  /** The application's context, which each request replaces. */
  preface?: string;
  /** By the id of the call. */
  approvals?: Map<string, Approval>;
  failedCalls?: Set<string>;
  /** Names the client's chat, which has one run at a time. */
  label?: string;
  unattended?: boolean;
  idempotencyKey?: string;
  /** Settings that a continuing request leaves out stay as they were: its client may give them only once. */
  keepsSettings?: boolean;
  /** It continues no run, whatever its history ends with. */
  startsAnew?: boolean;
  /** The history is the server's, up to the end of this leg, and the request has only what is new. */
  after?: { runId: string; leg: number };
  /** Kept with the leg, and given back when that is read. */
  echo?: JsonObject;
  /** The run summarises the history, and does not answer it. */
  onlyCompacts?: true;
  /** A history that does not fit is an error, and is never summarised. */
  keepsWhole?: true;
}

export function askedOf(asking: ProtocolRequest, settings?: RunSettings): Asked {
  const { request, addedTools, preface, approvals = [], after, keepsSettings, keepsWhole, echo } = asking;
  const { messages = [] } = request;
  const history = { length: messages.length, hash: fingerprintOf(messages) };
  // A forced call holds for one request.
  const { tool_choice, ...lasting } = settings ?? {};
  return {
    hash: hashOf([history, settingsOf(request), addedTools, preface, [...approvals], after, keepsWhole, echo]),
    history,
    settings: keepsSettings && settings ? lasting : undefined,
    echo,
  };
}

/** What the request says to the calls that wait. */
export function answersTo(
  state: RunState,
  { results }: Tail,
  { approvals, failedCalls }: ProtocolRequest,
): CallAnswer[] {
  return waitingCalls(state)
    .filter((call) => !isDeferred(call))
    .flatMap(({ step, wait, earlierWaits = 0 }): CallAnswer | [] => {
      const [id, step_id] = [callIdAt(state.id, step), stepId(step)];
      const [approval, result] = [approvals?.get(id), results.get(id)];
      if (wait?.kind !== 'client_tool') {
        const isForThisWait = approval && approval.question === (isQuestion(wait) ? earlierWaits : undefined);
        return isForThisWait ? { step_id, ...inTermsOf(wait, approval) } : [];
      }
      if (!result) return [];
      const attachments = attachmentsOf(result);
      const answer = { step_id, result: textOf(result.content), success: !failedCalls?.has(id) };
      return attachments.length > 0 ? { ...answer, attachments } : answer;
    });
}

/** These clients answer every question alike, without knowing whether it is a form or a link. */
function inTermsOf(wait: Wait | undefined, { result = {}, ...verdict }: Approval): Approval {
  if (!verdict.approve) return verdict;
  if (wait?.kind === 'input') return { question: verdict.question, result };
  return { ...verdict, approve: !(isObject(result) && result.approved === false) };
}
