import { sum } from '../model/tokens.ts';
import type { IfBusy } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { AdmissionFacts, AdmissionRule, Placement, UnfinishedRun } from '../store/admission.ts';
import type { Standing } from '../store/usage-store.ts';
import { unreachable } from '../support/errors.ts';
import { quote } from '../support/text.ts';
import { checkStanding, countRequest, type Quotas } from './quotas.ts';

const MAX_QUEUED = 32;

/** What of a request decides where it goes. */
export interface Applicant {
  input: Message[];
  parentId?: string;
  ifBusy?: IfBusy;
  /** Unless it has `ifBusy`, a request cancels the unfinished runs that share its label. */
  label?: string;
  onlyCompacts?: boolean;
  /** Whether the rate limit has counted it already. */
  isCounted?: boolean;
  /** Whether the input has passed the hooks of a run of this agent. Without this, no run has any. */
  maySteer?(agent: string | undefined): boolean;
}

type ActiveTurn = NonNullable<AdmissionFacts['active']>;

/** Whether a request starts a run, queues one, steers another, or is refused. The store asks inside its transaction. */
export function admissionRule(request: Applicant, quotas: Quotas): AdmissionRule {
  const standing = quotas.concurrentRuns > 0 || quotas.tokensPerDay > 0;
  const labelled = request.label !== undefined && !request.ifBusy;
  // Reading the minute locks the owner. Every quota needs that, and so does a label, which has no row of its own.
  const minute = standing || labelled || quotas.runsPerMinute > 0;
  return {
    needs: { minute, standing, labelled, activeKind: request.ifBusy === 'steer' },
    judge: (facts) => judge(request, facts, quotas),
  };
}

function judge(request: Applicant, facts: AdmissionFacts, quotas: Quotas) {
  const { lacksConversation, lacksParent, active, labelled, minute, standing } = facts;
  if (lacksConversation && request.onlyCompacts) throw new Refusal('not_found', 'The conversation has been deleted.');
  if (lacksParent) {
    const parent = quote(request.parentId ?? '');
    throw new Refusal('invalid_request', `parent_message_id: the conversation has no message ${parent}.`);
  }
  // A run that only compacts would never answer a message that steered it.
  const cannotJoin = active?.kind === 'compaction' || request.maySteer?.(active?.agent) === false;
  const ifBusy = request.ifBusy === 'steer' && cannotJoin ? 'queue' : (request.ifBusy ?? 'reject');
  // A message that steers a run, or replaces one that is going, adds none.
  const addsRun = !active || ifBusy === 'queue' || (ifBusy === 'interrupt' && active.status === 'paused');
  const counted = minute && !request.isCounted ? countRequest(minute, minute.now, quotas) : undefined;
  if (addsRun && minute && standing) checkStanding(without(standing, labelled), minute.now, quotas);
  const cancels = labelled?.map(({ id }) => id);
  const placement: Placement = active
    ? placeBehind(active, ifBusy, request.input, cancels)
    : { type: 'start', cancels };
  return { placement, minute: counted };
}

/** Where the owner will stand once these runs have been cancelled. */
function without(standing: Standing, runs: UnfinishedRun[] = []): Standing {
  return {
    ...standing,
    activeRuns: standing.activeRuns - runs.filter(({ status }) => status !== 'paused').length,
    tokensReserved: standing.tokensReserved - sum(runs, ({ reserved }) => reserved),
  };
}

function placeBehind({ id, unfinished }: ActiveTurn, ifBusy: IfBusy, input: Message[], cancels?: string[]): Placement {
  switch (ifBusy) {
    case 'reject':
      if (cancels && unfinished.every((each) => cancels.includes(each))) return { type: 'queue', cancels };
      throw busy('The conversation has a run going. Wait for it, cancel it, or set if_busy.', id);
    case 'queue':
      if (unfinished.length > MAX_QUEUED) throw busy(`The conversation already has ${MAX_QUEUED} runs queued.`, id);
      return { type: 'queue', cancels: [] };
    case 'interrupt':
      return { type: 'queue', cancels: unfinished };
    case 'steer':
      // The active run's agent has had no say in this request.
      if (input.some(({ role }) => role !== 'user'))
        throw new Refusal('invalid_request', 'Only user messages can steer a run.');
      return { type: 'steer', runId: id };
    default:
      return unreachable(ifBusy);
  }
}

/** A run's messages cannot be taken out of a conversation while another run builds on them. */
export function checkDeletable(otherRunId: string | undefined): void {
  if (otherRunId)
    throw busy('The conversation has another run going. Delete this one when that has ended.', otherRunId);
}

const busy = (message: string, activeRunId: string) =>
  new Refusal('conversation_busy', message, { active_run_id: activeRunId });
