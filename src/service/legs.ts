import { Ticket } from '../files/ticket.ts';
import type { Feed } from '../live/feed.ts';
import { noSuchRun } from '../live/feeds.ts';
import { Reader } from '../live/reader.ts';
import type { Asked, InternalMessage, LegRequest, RunSpec } from '../log/entries.ts';
import { forCaller } from '../log/messages.ts';
import {
  fingerprintOf,
  historyAfter,
  iterationOf,
  roundStart,
  type Tail,
  tailOf,
  withOwnMessages,
} from '../log/posted-history.ts';
import { currentLeg, isWaiting, openCalls, type RunState } from '../log/state.ts';
import { checkRoles } from '../policy/agents.ts';
import type { Caller } from '../policy/caller.ts';
import { parseCallId } from '../protocol/call-ids.ts';
import type { ChatRequest } from '../protocol/chat-request.ts';
import { attachmentsOf, type Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { clock } from '../support/clock.ts';
import { canonicalJson } from '../support/json.ts';
import { FROM_THE_START, type Reading, readingOf } from './leg-reading.ts';
import { answersTo, askedOf, type ProtocolRequest, settingsOf } from './leg-request.ts';
import type { Answer, Pauses } from './pauses.ts';
import { type Dependencies, type Runs, useRun } from './runs.ts';
import { withoutStored } from './unstored.ts';

/** Refusals of an answer that another request has just got ahead of. */
const OVERTAKEN = ['already_answered', 'run_not_paused'];

/**
 * To a client of another protocol, a request with tool results is a new request. It continues the run that made the
 * calls, which knows more than the client's history does, but as a new leg: with its own usage, limits and settings.
 */
export class Legs {
  readonly #deps: Dependencies;
  readonly #runs: Runs;
  readonly #pauses: Pauses;

  constructor(deps: Dependencies, runs: Runs, pauses: Pauses) {
    this.#deps = deps;
    this.#runs = runs;
    this.#pauses = pauses;
  }

  /** Continues the run that the history ends in, or starts one. */
  async take(caller: Caller, asking: ProtocolRequest): Promise<Reading> {
    const { after, startsAnew, request } = asking;
    const tail = tailOf(request.messages ?? []);
    const runId = after?.runId ?? (startsAnew ? undefined : parseCallId(tail.callIds[0] ?? '')?.runId);
    if (runId === undefined) return (await this.#recovered(caller, asking)) ?? this.#start(caller, asking);
    let isFound = false;
    try {
      return await useRun(this.#deps.feeds, caller, runId, async (feed) => {
        isFound = true;
        const continued = startsAnew ? undefined : await this.#continue(caller, feed, asking, tail);
        return continued ?? this.#branchOff(caller, feed, asking, tail);
      });
    } catch (error) {
      // The run has expired, or is someone else's. The posted history is then all there is.
      if (isFound || after || !(error instanceof Refusal && error.code === 'not_found')) throw error;
      return this.#start(caller, asking);
    }
  }

  /** A leg from its start to its first pause or the run's end, whatever the run has done since. */
  read(caller: Caller, runId: string, leg: number): Promise<Reading> {
    return useRun(this.#deps.feeds, caller, runId, async (feed) => {
      if (isUnread(feed, leg)) await untilRead(feed, leg);
      return this.#atEndOf(feed, leg, (then) => readingOf(then, leg));
    });
  }

  /** All of a run, with the usage of its last leg, as the answer to a request that would otherwise start another. */
  follow(caller: Caller, runId: string): Promise<Reading> {
    return useRun(this.#deps.feeds, caller, runId, wholeOf);
  }

  /** A chat's run that this same request began, and that has gone on unseen after a crash. Another would repeat its calls. */
  async #recovered(caller: Caller, asking: ProtocolRequest): Promise<Reading | undefined> {
    const runId = asking.label && (await this.#runs.undelivered(caller, asking.label));
    const [reading] = await this.#deps.feeds.viewEach(runId ? [runId] : [], (feed) => {
      const { steps, legs } = feed.state;
      const goesOn = steps.some((step) => step.type === 'notice' && step.code === 'recovered');
      if (!goesOn || feed.status === 'cancelled') return undefined;
      return legs[0]?.asked?.hash === askedOf(asking, {}).hash ? wholeOf(feed) : undefined;
    });
    return reading;
  }

  async #start(caller: Caller, asking: ProtocolRequest, history?: InternalMessage[]): Promise<Reading> {
    const { request, label, addedTools, unattended, preface, idempotencyKey, onlyCompacts } = asking;
    const asked = askedOf(asking, settingsOf(request));
    const options = { label, addedTools, unattended, preface, idempotencyKey, asked, history, onlyCompacts };

    const runId = await this.#runs.start(caller, await withoutStored(this.#deps.store, caller, request), options);
    const reader = await this.#runs.followStarted(caller, runId, FROM_THE_START);
    return { reader, leg: 0, createdAt: reader.outline.createdAt, isNew: () => true };
  }

  /** Nothing, where the request is not one for this run as it stands. */
  async #continue(caller: Caller, feed: Feed, asking: ProtocolRequest, tail: Tail): Promise<Reading | undefined> {
    const { state } = feed;
    const { after, unattended, approvals, request, keepsSettings } = asking;
    const unread = feed.posted > state.inboxRead ? await this.#deps.store.inbox.read(state.id, state.inboxRead) : [];
    const last = state.legs.length - 1;
    const follow = () => readingOf(feed, last, { tail });
    const settings = { ...(keepsSettings && currentLeg(state).asked?.settings), ...settingsOf(request) };
    const asked = askedOf(asking, settings);

    const repeated = state.legs.findIndex((leg, at) => at > 0 && leg.asked?.hash === asked.hash);
    if (repeated > 0 && !(repeated === last && cameToNothing(feed)))
      return unattended ? this.#atEndOf(feed, repeated, (then) => readingOf(then, repeated)) : follow();
    // Its first sending may have begun a leg that no node has got to yet.
    const posted = unread.find((item) => item.type === 'request');
    if (repeated < 0 && posted?.asked.hash === asked.hash) return readingOf(feed, last + 1, { tail, posted });

    const waiting = openCalls(state).filter(isWaiting).length;
    const answers = after && (after.leg !== last || tail.before.length > 0) ? [] : answersTo(state, tail, asking);
    const isPaused = feed.status === 'paused';
    // Messages can join a run only where it has nothing more to wait for.
    const goesOn =
      tail.others.length > 0
        ? answers.length === waiting && waiting > 0
        : answers.length > 0 || (isPaused && !waiting && !unattended);
    if (goesOn) {
      const spec = await this.#specFor(caller, state, asking, settings);
      if (spec) return this.#beginLeg(caller, feed, asking, { tail, answers, asked, spec });
    }
    if (tail.others.length > 0 || unattended) return undefined;
    // An approval that comes again, or late, is told what came of the call. A new run might make it twice.
    const wasAsked = tail.callIds.some((id) => approvals?.has(id) && !tail.results.has(id));
    // So is a client whose stream broke while a tool ran.
    const isBehind =
      feed.status !== 'cancelled' &&
      iterationOf(state, tail.callIds) >= 0 &&
      tail.callIds.some((id) => !tail.results.has(id));
    return isPaused || wasAsked || isBehind ? follow() : undefined;
  }

  /** Nothing, where another agent is asked for: it must not be given what this one's tools have hidden. */
  async #specFor(
    caller: Caller,
    state: RunState,
    asking: ProtocolRequest,
    settings: ChatRequest,
  ): Promise<RunSpec | undefined> {
    // An earlier release kept no settings to fall back on.
    if (asking.keepsSettings && !currentLeg(state).asked) return state.spec;
    const stored =
      state.conversation && (await this.#deps.store.conversations.find(caller.owner, state.conversation.id));
    const spec = await this.#runs.resolve(caller, settings, stored?.settings, [], asking);
    if (spec.agent === state.spec.agent) return spec;
    // An approval is for the agent that asked.
    return asking.unattended ? undefined : state.spec;
  }

  async #beginLeg(
    caller: Caller,
    feed: Feed,
    asking: ProtocolRequest,
    { tail, answers, asked, spec }: { tail: Tail; answers: Answer[]; asked: Asked; spec: RunSpec },
  ): Promise<Reading | undefined> {
    const { state } = feed;
    const leg = state.legs.length;
    const rewrite = asking.after ? undefined : rewriteFor(state, asking.request.messages ?? [], tail);
    const posted = new Set<Message>(tail.before);
    checkRoles(
      [...(rewrite?.replacement ?? []).filter((message) => posted.has(message)), ...tail.others],
      spec.refusedRoles ?? [],
    );

    const ticket = new Ticket(this.#deps.store.files, { owner: caller.owner, conversationId: state.conversation?.id });
    try {
      const item: LegRequest = {
        type: 'request',
        at: clock.now(),
        asked,
        spec: canonicalJson(spec) === canonicalJson(state.spec) ? undefined : spec,
        toolChoice: spec.locksToolChoice ? undefined : asking.request.tool_choice,
        rewrite: rewrite && {
          ...rewrite,
          replacement: marked(await ticket.store(rewrite.replacement), `${state.id}-leg-${leg}`),
        },
        messages: tail.others.length > 0 ? await ticket.store(tail.others) : undefined,
      };
      for (const answer of answers) {
        const results = answer.attachments
          ? [{ role: 'tool' as const, tool_call_id: '', content: answer.attachments }]
          : [];
        for (const stored of await ticket.store(results)) answer.attachments = attachmentsOf(stored);
      }
      await ticket.keepFor(state.id);
      await this.#pauses.beginLeg(caller, feed, item, answers, leg);
      return readingOf(feed, leg, { tail, posted: item });
    } catch (error) {
      if (asking.unattended && error instanceof Refusal && OVERTAKEN.includes(error.code)) return undefined;
      throw error;
    } finally {
      await ticket.close();
    }
  }

  /** Starts a new run, which knows what this one knew at the point that the request goes on from. */
  async #branchOff(caller: Caller, feed: Feed, asking: ProtocolRequest, tail: Tail): Promise<Reading> {
    const { state } = feed;
    const { after, label, request } = asking;
    const { messages = [] } = request;
    const isSameAgent = request.agent === state.spec.agent;
    if (after) {
      const history = await this.#atEndOf(feed, after.leg, (then) => {
        if (!then.isIdle) throw new Refusal('run_not_paused', 'The response to go on from is still in progress.');
        return historyAfter(then.state, messages);
      });
      return this.#start(caller, asking, isSameAgent ? history : history.map(forCaller));
    }
    const isStateless = !state.conversation && request.conversation_id === undefined;
    const reading = await this.#start(
      caller,
      asking,
      isSameAgent && isStateless ? withOwnMessages(state, messages) : undefined,
    );
    // Without a label, only the history can tell which run the client has left behind.
    if (label === undefined) await Promise.allSettled([this.#cancelIfAt(caller, feed, tail)]);
    return reading;
  }

  async #cancelIfAt(caller: Caller, feed: Feed, { callIds }: Tail): Promise<void> {
    const { state } = feed;
    await this.#deps.feeds.refresh(feed);
    if (feed.status === 'paused' && iterationOf(state, callIds) === state.iterations.length - 1)
      await this.#runs.cancel(caller, state.id);
  }

  async #atEndOf<T>(feed: Feed, leg: number, work: (feed: Feed) => T): Promise<T> {
    const { id, legs } = feed.state;
    if (!legs[leg] && !isUnread(feed, leg)) throw noSuchRun(id);
    const pausedAt = legs[leg]?.pausedAt;
    return pausedAt === undefined ? work(feed) : this.#deps.feeds.useAsAt(feed, pausedAt, work);
  }
}

/** A leg's id is given out once its request is in the inbox, which may be before the run has read it. */
const isUnread = ({ state, posted }: Feed, leg: number) => leg === state.legs.length && posted > state.inboxRead;

async function untilRead(feed: Feed, leg: number): Promise<void> {
  for await (const _ of new Reader(feed, { after: feed.committed })) if (!isUnread(feed, leg)) return;
}

const wholeOf = (feed: Feed): Reading => ({ ...readingOf(feed, feed.state.legs.length - 1), isNew: () => true });

/** The run's last leg failed or was cancelled before it had called a tool, so asking again repeats nothing. */
function cameToNothing({ state, status }: Feed): boolean {
  const { iterations, pausedAt } = currentLeg(state);
  const hasCalled = state.iterations
    .slice(iterations - 1)
    .some(({ calls }, at) => calls.some(({ started, wait }) => started && (at > 0 || wait)));
  return (status === 'failed' || status === 'cancelled') && pausedAt === undefined && !hasCalled;
}

/** What the model is to read before the calls that are being answered, if the client has changed it since its last request. */
function rewriteFor(state: RunState, posted: Message[], tail: Tail): LegRequest['rewrite'] {
  const known = currentLeg(state).asked?.history;
  // A conversation's history is the server's.
  if (state.conversation || !known || fingerprintOf(posted.slice(0, known.length)) === known.hash) return undefined;
  const first = state.iterations[roundStart(state, iterationOf(state, tail.callIds))];
  return first && { replacement: withOwnMessages(state, tail.before), from: state.input.length + first.firstMessage };
}

/** A provider's count of the prompt holds only under the first message that it was made under. */
function marked([first, ...rest]: InternalMessage[], summaryId: string): InternalMessage[] {
  return first ? [{ ...first, private: { ...first.private, summaryId } }, ...rest] : [];
}
