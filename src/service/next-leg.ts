import { Ticket } from '../files/ticket.ts';
import type { Feed } from '../live/feed.ts';
import { waitingCalls } from '../log/calls.ts';
import type { InternalMessage, LegRequest, RunSpec } from '../log/entries.ts';
import { hasBeen } from '../log/fold-handoff.ts';
import { iterationOf, rewriteFor, type Tail } from '../log/posted-history.ts';
import { currentLeg, withAdditions } from '../log/state.ts';
import { checkRoles } from '../policy/agents.ts';
import type { Caller } from '../policy/caller.ts';
import type { RunSettings } from '../protocol/chat-request.ts';
import { settingsOf } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { clock } from '../support/clock.ts';
import { canonicalJson } from '../support/json.ts';
import { type CallAnswer, storeAttachments } from './answers.ts';
import type { Dependencies } from './dependencies.ts';
import { specFor } from './handoffs.ts';
import { atEndOf, type Reading, readingOf } from './leg-reading.ts';
import { answersTo, askedOf, type ProtocolRequest } from './leg-request.ts';
import type { Pauses } from './pauses.ts';
import { resolveRequest } from './run-spec.ts';
import { screenJoining } from './screen.ts';

/** Refusals of an answer that another request has just got ahead of. */
const OVERTAKEN = ['already_answered', 'run_not_paused'];

/** A request, and the run whose calls its history ends with. */
export interface Meeting {
  caller: Caller;
  asking: ProtocolRequest;
  feed: Feed;
  tail: Tail;
}

/** What a leg runs with, and the settings that the next one may fall back on. */
interface Terms {
  spec: RunSpec;
  settings?: RunSettings;
  toolChoice?: RunSpec['toolChoice'];
}

/** Makes a request the next leg of a run, once only, however often and to whichever nodes it is sent. */
export class NextLeg {
  readonly #deps: Dependencies;
  readonly #pauses: Pauses;

  constructor(deps: Dependencies, pauses: Pauses) {
    this.#deps = deps;
    this.#pauses = pauses;
  }

  /** Nothing, where the request is not one for this run as it stands. */
  async take(meeting: Meeting): Promise<Reading | undefined> {
    const { feed, asking } = meeting;
    const unread = await this.#unreadRequest(feed);
    try {
      return await (this.#repeat(meeting, unread) ?? this.#continue(meeting));
    } catch (error) {
      if (!(error instanceof Refusal && OVERTAKEN.includes(error.code))) throw error;
      // What got ahead of it may be another sending of itself.
      await this.#deps.feeds.refresh(feed);
      const repeat = this.#repeat(meeting, await this.#unreadRequest(feed));
      if (repeat || asking.unattended) return repeat;
      throw error;
    }
  }

  /** The request of a leg that no node has got to yet. */
  async #unreadRequest({ state, posted }: Feed): Promise<LegRequest | undefined> {
    const unread = posted > state.inboxRead ? await this.#deps.store.inbox.read(state.id, state.inboxRead) : [];
    return unread.find((item) => item.type === 'request');
  }

  /** The leg that this same request has begun already, if there is one. */
  #repeat({ feed, asking, tail }: Meeting, unread?: LegRequest): Reading | Promise<Reading> | undefined {
    const { legs } = feed.state;
    const { hash } = askedOf(asking);
    const last = legs.length - 1;
    const leg = legs.findIndex(({ asked }, at) => at > 0 && asked?.hash === hash);
    if (leg < 0) return unread?.asked.hash === hash ? readingOf(feed, last + 1, { tail, posted: unread }) : undefined;
    if (leg === last && cameToNothing(feed)) return undefined;
    if (!asking.unattended) return readingOf(feed, last, { tail });
    return atEndOf(this.#deps.feeds, feed, leg, (then) => readingOf(then, leg));
  }

  async #continue(meeting: Meeting): Promise<Reading | undefined> {
    const { feed, asking, tail } = meeting;
    const { state } = feed;
    const { after, unattended, approvals } = asking;
    // Read before any wait, so that a leg which begins meanwhile is a clash, and is not followed by a second.
    const last = state.legs.length - 1;
    const waiting = waitingCalls(state).length;
    const answers = after && (after.leg !== last || tail.before.length > 0) ? [] : answersTo(state, tail, asking);
    const isPaused = feed.status === 'paused';
    // Messages can join a run only where it has nothing more to wait for.
    const goesOn =
      tail.others.length > 0
        ? answers.length === waiting && waiting > 0
        : answers.length > 0 || (isPaused && !waiting && !unattended);
    const terms = goesOn && (await this.#termsFor(meeting));
    if (terms) return this.#begin(meeting, last + 1, terms, answers);
    if (tail.others.length > 0 || unattended) return undefined;
    // An approval that comes again, or late, is told what came of the call. A new run might make it twice.
    const wasAsked = tail.callIds.some((id) => approvals?.has(id) && !tail.results.has(id));
    // So is a client whose stream broke while a tool ran.
    const isBehind =
      feed.status !== 'cancelled' &&
      iterationOf(state, tail.callIds) >= 0 &&
      tail.callIds.some((id) => !tail.results.has(id));
    return isPaused || wasAsked || isBehind ? readingOf(feed, last, { tail }) : undefined;
  }

  /** Nothing, where the request must not be given what this run's tools have hidden. */
  async #termsFor({ caller, asking, feed: { state } }: Meeting): Promise<Terms | undefined> {
    const { request, keepsSettings, unattended } = asking;
    // A conversation's summaries are made from hidden results too, and these protocols can hand a history out.
    if (unattended && state.conversation) return undefined;
    const kept = currentLeg(state).asked?.settings;
    const unchanged = { spec: state.spec, settings: kept };
    // Another route, or an earlier release, has kept no settings to fall back on.
    if (keepsSettings && !kept) return unchanged;
    const settings = { ...(keepsSettings && kept), ...settingsOf(request) };
    const stored =
      state.conversation && (await this.#deps.store.conversations.find(caller.owner, state.conversation.id));
    // A request that names no agent means the one that the conversation was handed to.
    if (!settings.agent && state.spec.takenOver) return unchanged;
    const sources = { request: settings, stored: stored?.settings };
    const named = await resolveRequest(this.#deps, caller, sources, { ...asking, added: state.spec.added });
    // An approval is for the agent that asked. A client that cannot approve gets a new run for another agent.
    if (!hasBeen(state, named.agent)) return unattended ? undefined : unchanged;
    const { agent, added, takenOver, carried } = state.spec;
    // The client knows nothing of a handoff, and still names the agent that it began with.
    const isHandedOff = agent !== undefined && agent !== named.agent;
    const resolved = isHandedOff ? await specFor(agent, named, caller, this.#deps, added) : named;
    const spec = { ...resolved, takenOver };
    if (spec.carried) spec.carried.usualAgent = carried?.usualAgent;
    if (isHandedOff) return { spec, settings };
    return { spec, settings, toolChoice: spec.locksToolChoice ? undefined : request.tool_choice };
  }

  async #begin(
    { caller, asking, feed, tail }: Meeting,
    leg: number,
    terms: Terms,
    given: CallAnswer[],
  ): Promise<Reading> {
    const { state } = feed;
    const { settings, toolChoice } = terms;
    const rewrite = asking.after ? undefined : rewriteFor(state, asking.request.messages ?? [], tail);
    const posted = new Set<Message>(tail.before);
    checkRoles(
      [...(rewrite?.replacement ?? []).filter((message) => posted.has(message)), ...tail.others],
      terms.spec.refusedRoles ?? [],
    );

    const ticket = new Ticket(this.#deps.store.files, { owner: caller.owner, conversationId: state.conversation?.id });
    try {
      const { request, preface } = asking;
      const { replacement, answers, messages, added } = await screenJoining(this.#deps.gate, state, {
        ticket,
        replacement: rewrite?.replacement ?? [],
        answers: given,
        messages: tail.others,
        instructions: [
          terms.spec.system === state.spec.system ? undefined : request.system,
          preface === state.spec.preface ? undefined : preface,
        ],
        whole: request.messages,
      });
      const spec = withAdditions(terms.spec, added);
      const item: LegRequest = {
        type: 'request',
        at: clock.now(),
        asked: askedOf(asking, settings),
        spec: canonicalJson(spec) === canonicalJson(state.spec) ? undefined : spec,
        toolChoice,
        rewrite: rewrite && {
          ...rewrite,
          replacement: withSummaryId(await ticket.store(replacement), `${state.id}-leg-${leg}`),
        },
        messages: messages.length > 0 ? await ticket.store(messages) : undefined,
      };
      await storeAttachments(answers, ticket);
      await ticket.keepFor(state.id);
      await this.#pauses.beginLeg(caller, feed, item, answers, leg);
      return readingOf(feed, leg, { tail, posted: item });
    } finally {
      await ticket.close();
    }
  }
}

/** The run's last leg failed or was cancelled before it had called a tool, so asking again repeats nothing. */
function cameToNothing({ state, status }: Feed): boolean {
  const { iterations, pausedAt } = currentLeg(state);
  const hasCalled = state.iterations
    .slice(iterations - 1)
    .some(({ calls }, at) => calls.some(({ started, wait, child }) => started && (at > 0 || wait || child)));
  return (status === 'failed' || status === 'cancelled') && pausedAt === undefined && !hasCalled;
}

/** A provider's count of the prompt holds only under the first message that it was made under. */
function withSummaryId([first, ...rest]: InternalMessage[], summaryId: string): InternalMessage[] {
  return first ? [{ ...first, private: { ...first.private, summaryId } }, ...rest] : [];
}
