import { convertAttachments } from '../files/convert.ts';
import { Ticket } from '../files/ticket.ts';
import { noSuchRun } from '../live/feeds.ts';
import { Reader, type ReadOptions } from '../live/reader.ts';
import { type Asked, FORMATS, formatOf, type InternalMessage, type RunStart } from '../log/entries.ts';
import { titleOf } from '../log/title.ts';
import { type Applicant, admissionRule, checkDeletable } from '../policy/admission.ts';
import { type Caller, guestOf, idempotencyKey, isAwaited } from '../policy/caller.ts';
import { tokensToAdmit } from '../policy/quotas.ts';
import { resolveInput } from '../policy/resolve.ts';
import { type ChatRequest, settingsOf } from '../protocol/chat-request.ts';
import type { RunStatus } from '../protocol/events.ts';
import type { Message } from '../protocol/messages.ts';
import type { Page } from '../protocol/pages.ts';
import { isNotFound, Refusal } from '../protocol/refusal.ts';
import type { Feedback, RunListing, RunRecord } from '../protocol/resources.ts';
import type { NewRun } from '../store/admission.ts';
import { retryWhileUnavailable, StoreError } from '../store/database.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { quote } from '../support/text.ts';
import type { Dependencies } from './dependencies.ts';
import { inConversation, settingsAfterHandoff } from './handoffs.ts';
import { cancelRun, checkRoot, useRun } from './run-access.ts';
import { type ListQuery, listRuns } from './run-listings.ts';
import { mergeRequest, type SpecOptions, specOf } from './run-spec.ts';
import { screenOpening, unscreened } from './screen.ts';

/** How long a chat's last answer waits for a client that was away when it ended. */
const UNDELIVERED_MS = 24 * 60 * 60 * 1000;

/** The hooks that a node of the first releases knows nothing of. */
const GUARDS = ['beforeRun', 'beforeModelCall', 'afterModelCall', 'afterToolCall'] as const;

export interface StartOptions extends SpecOptions {
  idempotencyKey?: string;
  /** A name of the caller's for a chat that has one run at a time: the new run cancels the others. */
  label?: string;
  asked?: Asked;
  /** In place of the request's messages, where the server knows more of the history than they say. */
  history?: InternalMessage[];
  /** Of `history`, the messages that have passed this agent's `beforeRun`, or are the server's own. */
  isKnown?(message: Message): boolean;
  /** The client's whole history, if it is one that keeps what was denied. */
  whole?: Message[];
}

type NewRequest = Pick<RunStart, 'spec' | 'input' | 'conversation' | 'provisional' | 'metadata' | 'asked'> &
  Pick<NewRun, 'key' | 'label' | 'ticket'> &
  Pick<Applicant, 'ifBusy' | 'maySteer' | 'isCounted'> & { id?: string };

/** Starting, reading and stopping runs. */
export class Runs {
  readonly #deps: Dependencies;
  /** Deliveries that are being stored, each with its owner. */
  readonly #deliveries = new Map<Promise<void>, string>();

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  /** Returns the id of the run to follow: a new one, or one that the request has joined. */
  start(caller: Caller, request: ChatRequest, options: StartOptions): Promise<string> {
    return this.#deps.gate.inTurn(caller, options.idempotencyKey, () => this.#start(caller, request, options));
  }

  async #start(caller: Caller, request: ChatRequest, options: StartOptions): Promise<string> {
    const { store, gate, agents } = this.#deps;
    const { conversation_id: id, parent_message_id: parentId, metadata, if_busy: ifBusy } = request;
    const { label, asked, history, addedTools } = options;
    const posted = history && !request.messages?.length ? [] : resolveInput(request);
    const key = idempotencyKey(caller, options.idempotencyKey, request);
    // A repeat must find its run even if the request could no longer start one.
    const earlier = key && (await store.inbox.earlier(key));
    if (earlier) return earlier.runId;
    const stored = id === undefined ? undefined : await store.conversations.find(caller.owner, id);
    const handedOff = stored && (await settingsAfterHandoff(caller, request, stored, this.#deps));
    const merged = mergeRequest(
      this.#deps,
      caller,
      { request, stored: handedOff ?? stored?.settings, posted },
      options,
    );
    const mayQueue = id !== undefined && (ifBusy ?? 'reject') !== 'reject';
    const mayFollowHandoff = mayQueue && parentId === undefined && agents.isHandedTo(request.agent);
    const ticket = new Ticket(store.files, { owner: caller.owner, conversationId: id });
    try {
      const opening = { caller, request, options, stored, merged, ticket, input: history ?? posted };
      const { input, added, ...screened } = gate.isInUse
        ? await screenOpening(opening, this.#deps)
        : unscreened(opening);
      const spec = await specOf(this.#deps, caller, merged, { ...options, added });
      if (stored) await convertAttachments(store, caller.owner, stored);
      return await this.launch(caller, {
        ...screened,
        spec: inConversation(spec, stored?.settings.agent, handedOff !== undefined),
        input: await ticket.store(input, refuseUnknownFile(input)),
        conversation: id === undefined ? undefined : { id, parentId },
        provisional: mayFollowHandoff ? { request: settingsOf(request), addedTools } : undefined,
        metadata,
        asked,
        key,
        label,
        ifBusy,
        ticket: ticket.id,
      });
    } finally {
      await ticket.close();
    }
  }

  /** Starts a request that has been resolved already. */
  async launch(
    caller: Caller,
    { id = newId(), key, label, ticket, ifBusy, maySteer, isCounted, ...request }: NewRequest,
  ): Promise<string> {
    const { store, worker, quotas, hooks } = this.#deps;
    const { owner, claims, origin, tokenRoles: roles = caller.roles } = caller;
    const { spec, input, conversation } = request;
    const hasPrivateInput = ticket || input.some((message) => message.private);
    const isGuarded = GUARDS.some((name) => hooks.has(name, spec.agent));
    const { runId, replaced = [] } = await worker.admit(
      {
        id,
        start: {
          type: 'run.started',
          format: Math.max(
            formatOf(spec),
            request.provisional ? FORMATS.handoffs : 0,
            store.outbox.isInUse ? FORMATS.webhooks : 0,
            isGuarded ? FORMATS.guarded : hasPrivateInput ? FORMATS.privateInput : FORMATS.plain,
          ),
          owner,
          claims,
          roles,
          origin,
          ...request,
          at: clock.now(),
        },
        key,
        label,
        ticket,
        title: conversation && titleOf(input),
        reserves: quotas.tokensPerDay && tokensToAdmit(spec.maxTokens),
      },
      admissionRule(
        {
          input,
          parentId: conversation?.parentId,
          ifBusy,
          maySteer,
          isCounted,
          label,
          onlyCompacts: spec.onlyCompacts,
        },
        quotas,
      ),
    );
    // Their cancels are stored already. This lets them end before the caller hears of the new run.
    await Promise.allSettled(replaced.map((each) => this.cancel(caller, each)));
    return runId;
  }

  /** Follows a run that this request has started or joined. It is too late to tell the caller to try again. */
  async followStarted(caller: Caller, id: string, options: ReadOptions): Promise<Reader> {
    // A request's own response outlasts its token: most clients could not ask for the rest of it.
    const starter = { ...caller, expiresAt: undefined };
    try {
      return await retryWhileUnavailable(this.#deps.store.patienceMs, () => this.follow(starter, id, options));
    } catch (error) {
      const hasNoRoom = error instanceof Refusal && error.code === 'overloaded';
      if (!hasNoRoom && !(error instanceof StoreError)) throw error;
      const why = hasNoRoom ? 'This server has no memory to spare for reading the run.' : error.message;
      const message = `${why} The run ${id} was stored before that, and goes on. Follow it by its id.`;
      throw new Refusal('handed_over', message, { run_id: id });
    }
  }

  /** The reader ends when the caller's token expires, or their business with someone else's run does. */
  follow(caller: Caller, id: string, options: ReadOptions): Promise<Reader> {
    return useRun(
      this.#deps.feeds,
      caller,
      id,
      (feed) => {
        if ((options.after ?? 0) > feed.state.changes.length) {
          throw new Refusal(
            'invalid_request',
            'Last-Event-ID is ahead of this run. Leave it out to read from the start.',
          );
        }
        return new Reader(feed, { ...options, until: caller.expiresAt, guest: guestOf(caller, feed.state) });
      },
      isAwaited,
    );
  }

  read(caller: Caller, id: string): Promise<RunRecord> {
    const { store, feeds } = this.#deps;
    return useRun(feeds, caller, id, (feed) => store.feedback.addTo(feed.record()), isAwaited);
  }

  /** Replaces the owner's feedback, or without any takes it back. */
  async setFeedback(caller: Caller, id: string, feedback?: Feedback): Promise<void> {
    const { store, feeds } = this.#deps;
    if (!(await useRun(feeds, caller, id, () => store.feedback.set(id, feedback)))) throw noSuchRun(id);
  }

  /** The caller's runs with this label that have not ended, the newest first. */
  labelled({ owner }: Caller, label: string): Promise<string[]> {
    return this.#deps.store.runs.labelled(owner, label);
  }

  /** The newest run with this label that has not ended, or else the last one, if it ended lately and is not `delivered`. */
  async undelivered(caller: Caller, label: string): Promise<string | undefined> {
    // A client that has its ending may be back before that is stored.
    await Promise.allSettled(
      [...this.#deliveries].flatMap(([noted, owner]) => (owner === caller.owner ? [noted] : [])),
    );
    const [unfinished] = await this.labelled(caller, label);
    return unfinished ?? this.#deps.store.runs.lastLabelled(caller.owner, label, clock.now() - UNDELIVERED_MS);
  }

  /** Notes that a client has been sent this run's ending. A pause is no ending. */
  delivered({ owner }: Caller, id: string): Promise<void> {
    const noted = this.#deps.store.runs.unlabel(owner, id);
    this.#deliveries.set(noted, owner);
    return noted.finally(() => this.#deliveries.delete(noted));
  }

  list(caller: Caller, query: ListQuery): Promise<Page<RunListing>> {
    return listRuns(this.#deps, caller, query);
  }

  /** Returns the run's status once it has ended, so that its conversation is free by then. */
  cancel(caller: Caller, id: string): Promise<RunStatus> {
    const { feeds } = this.#deps;
    return useRun(feeds, caller, id, (feed) => cancelRun(feeds, feed));
  }

  /** Give the newest first, so that none gets its turn when the one ahead of it ends. */
  async cancelEach(caller: Caller, ids: string[]): Promise<void> {
    for (const id of ids) {
      try {
        await this.cancel(caller, id);
      } catch (error) {
        // One that has been deleted since it was listed has stopped too.
        if (!isNotFound(error)) throw error;
      }
    }
  }

  async delete(caller: Caller, id: string): Promise<void> {
    const { store, feeds } = this.#deps;
    const { state, status } = await useRun(feeds, caller, id, (feed) => feed);
    checkRoot(state, 'delete');
    // Asked before the cancel, so that a refusal changes nothing.
    const conversation =
      state.conversation &&
      !state.ended &&
      status !== 'queued' &&
      (await store.conversations.find(state.owner, state.conversation.id));
    const [newest] = conversation ? await store.conversations.unfinishedRuns(conversation.key) : [];
    if (newest !== id) checkDeletable(newest);
    await this.cancel(caller, id);
    await store.eraser.deleteRun(state, checkDeletable);
  }
}

/** Earlier in a history, such a file becomes a note: a client that posts its whole history cannot take it back. */
const refuseUnknownFile = (input: Message[]) => (id: string, message: Message) => {
  if (message === input.at(-1))
    throw new Refusal(
      'invalid_request',
      `file_id: there is no file ${quote(id)}. An upload that no message uses goes after a day.`,
    );
};
