import type { Feed } from '../live/feed.ts';
import { hasBeen } from '../log/fold-handoff.ts';
import { forCaller } from '../log/messages.ts';
import { historyAfter, isOwnIn, iterationOf, strayResultIn, tailOf, withOwnMessages } from '../log/posted-history.ts';
import { refusedRoleOf } from '../log/refused-messages.ts';
import type { Caller } from '../policy/caller.ts';
import { parseCallId } from '../protocol/call-ids.ts';
import { settingsOf } from '../protocol/chat-request.ts';
import { isNotFound, Refusal } from '../protocol/refusal.ts';
import { quote } from '../support/text.ts';
import type { Dependencies } from './dependencies.ts';
import { atEndOf, FROM_THE_START, hasRecovery, type Reading, readingOf, untilRead } from './leg-reading.ts';
import { askedOf, type ProtocolRequest } from './leg-request.ts';
import { type Meeting, NextLeg } from './next-leg.ts';
import type { Pauses } from './pauses.ts';
import { useRun } from './run-access.ts';
import { resolveRequest } from './run-spec.ts';
import type { Runs, StartOptions } from './runs.ts';
import { withoutStored } from './unstored.ts';

/**
 * To a client of another protocol, a request with tool results is a new request. It continues the run that made the
 * calls, which knows more than the client's history does, but as a new leg: with its own usage, limits and settings.
 */
export class Legs {
  readonly #deps: Dependencies;
  readonly #runs: Runs;
  readonly #next: NextLeg;

  constructor(deps: Dependencies, runs: Runs, pauses: Pauses) {
    this.#deps = deps;
    this.#runs = runs;
    this.#next = new NextLeg(deps, pauses);
  }

  /** Continues the run that the history ends in, or starts one. */
  async take(caller: Caller, asking: ProtocolRequest): Promise<Reading> {
    const { after, startsAnew } = asking;
    const { messages = [] } = asking.request;
    const runId = after?.runId ?? (startsAnew ? undefined : parseCallId(tailOf(messages).callIds[0] ?? '')?.runId);
    if (runId === undefined) return (await this.#recovered(caller, asking)) ?? this.#start(caller, asking);
    let isFound = false;
    try {
      return await useRun(this.#deps.feeds, caller, runId, async (feed) => {
        isFound = true;
        const meeting = { caller, asking, feed, tail: tailOf(messages, feed.state) };
        const continued = startsAnew ? undefined : await this.#next.take(meeting);
        return continued ?? (after ? this.#startAfter(meeting, after.leg) : this.#branchOff(meeting));
      });
    } catch (error) {
      // The run has expired, or is someone else's. The posted history is then all there is.
      if (isFound || after || !isNotFound(error)) throw error;
      return this.#start(caller, asking);
    }
  }

  /** A leg from its start to its first pause or the run's end, whatever the run has done since. */
  read(caller: Caller, runId: string, leg: number): Promise<Reading> {
    return useRun(this.#deps.feeds, caller, runId, async (feed) => {
      await untilRead(feed, leg);
      return atEndOf(this.#deps.feeds, feed, leg, (then) => readingOf(then, leg));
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
      if (!hasRecovery(steps) || feed.status === 'cancelled') return undefined;
      return legs[0]?.asked?.hash === askedOf(asking).hash ? wholeOf(feed) : undefined;
    });
    return reading;
  }

  async #start(
    caller: Caller,
    asking: ProtocolRequest,
    more?: Pick<StartOptions, 'history' | 'isKnown'>,
  ): Promise<Reading> {
    const { request } = asking;
    const options = { ...asking, asked: askedOf(asking, settingsOf(request)), whole: request.messages, ...more };
    const runId = await this.#runs.start(caller, await withoutStored(this.#deps.store, caller, request), options);
    const reader = await this.#runs.followStarted(caller, runId, FROM_THE_START);
    return { reader, leg: 0, createdAt: reader.outline.createdAt, isNew: () => true };
  }

  /** Starts a new run from the end of a leg, with all that the model had read by then. */
  async #startAfter({ caller, asking, feed }: Meeting, leg: number): Promise<Reading> {
    const { request } = asking;
    const { messages = [] } = request;
    const { history, isKnown } = await atEndOf(this.#deps.feeds, feed, leg, ({ state, isIdle }) => {
      if (!isIdle) throw new Refusal('run_not_paused', 'The response to go on from is still in progress.');
      const stray = strayResultIn(state, messages);
      if (stray === undefined) return historyAfter(state, messages);
      throw new Refusal('invalid_request', `messages: no call with the id ${quote(stray)} waits for a result.`, {
        field: 'messages',
      });
    });
    if (hasBeen(feed.state, request.agent)) return this.#start(caller, asking, { history, isKnown });

    // To another agent, all of it is the caller's word.
    const { refusedRoles = [] } = await resolveRequest(this.#deps, caller, { request, posted: messages }, asking);
    const [role] = history.flatMap((message) => refusedRoleOf(message, refusedRoles) ?? []);
    if (!role) return this.#start(caller, asking, { history: history.map(forCaller) });
    const why = `that history was not this agent's, which takes no ${role} messages from a caller.`;
    throw new Refusal('field_locked', `after: ${why}`, { field: 'after' });
  }

  /** Starts a new run from the posted history, with what this run knew of it. */
  async #branchOff(meeting: Meeting): Promise<Reading> {
    const { caller, asking, feed } = meeting;
    const { state } = feed;
    const { messages = [], agent, conversation_id } = asking.request;
    const inherits = hasBeen(state, agent) && !state.conversation && conversation_id === undefined;
    const reading = await this.#start(
      caller,
      asking,
      inherits ? { history: withOwnMessages(state, messages), isKnown: isOwnIn(state) } : undefined,
    );
    // Without a label, only the history can tell which run the client has left behind.
    if (asking.label === undefined) await Promise.allSettled([this.#cancelIfLeft(meeting)]);
    return reading;
  }

  async #cancelIfLeft({ caller, feed, tail }: Meeting): Promise<void> {
    const { state } = feed;
    await this.#deps.feeds.refresh(feed);
    if (feed.status === 'paused' && iterationOf(state, tail.callIds) === state.iterations.length - 1)
      await this.#runs.cancel(caller, state.id);
  }
}

const wholeOf = (feed: Feed): Reading => ({ ...readingOf(feed, feed.state.legs.length - 1), isNew: () => true });
