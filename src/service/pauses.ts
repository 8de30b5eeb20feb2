import { Ticket } from '../files/ticket.ts';
import type { Feed } from '../live/feed.ts';
import { Reader, type ReadOptions } from '../live/reader.ts';
import { isDeferred, openCalls, waitingCalls } from '../log/calls.ts';
import { FORMATS, formatOf, type InboxItem, type LegRequest } from '../log/entries.ts';
import { signInWaitOf } from '../log/settling.ts';
import type { Call, RunState } from '../log/state.ts';
import { shownArguments } from '../log/steps.ts';
import { toolsOfRun } from '../loop/sign-ins.ts';
import { type Caller, idempotencyKey, mayReply, replyingGuestOf } from '../policy/caller.ts';
import { checkToolChoice } from '../policy/resolve.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Effect } from '../protocol/resources.ts';
import type { ResumeRequest } from '../protocol/resume-request.ts';
import { stepId } from '../protocol/stream.ts';
import { CANCEL, callbackPosting, type Posting, replyPosting } from '../store/inbox-store.ts';
import { integersAsStrings } from '../support/exact-json.ts';
import { hashOf } from '../support/json.ts';
import { type CallAnswer, isOverdue, postingFor, storeAttachments } from './answers.ts';
import type { Dependencies } from './dependencies.ts';
import { checkRoot, useRun } from './run-access.ts';
import { askingAgents, screenJoining } from './screen.ts';

type PostOptions = ReadOptions & { idempotencyKey?: string };

/** What can be said to a run that waits. Each is one more item in its inbox. */
export class Pauses {
  readonly #deps: Dependencies;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  /** The reader starts with what follows. It comes with the reply, because an approver may not read the run after that. */
  resume(caller: Caller, id: string, request: ResumeRequest, options: PostOptions): Promise<Reader> {
    const post = (feed: Feed) =>
      this.#postAndFollow(caller, feed, request, options, async () =>
        withRolesOf(caller, feed.state, await this.#screenedPostings(caller, feed, request)),
      );
    const { gate, feeds } = this.#deps;
    return gate.inTurn(caller, options.idempotencyKey, () => useRun(feeds, caller, id, post, mayReply));
  }

  /** Resumes a run of the caller's own as a new leg. Of two different requests for one leg, the second is refused. */
  async beginLeg(caller: Caller, feed: Feed, item: LegRequest, answers: CallAnswer[], leg: number): Promise<void> {
    const postings = withRolesOf(caller, feed.state, await this.#postingsFor(caller, feed, { answers }));
    const format = formatOf(item.spec ?? feed.state.spec);
    // Every node that knows of legs knows the format `privateInput` too.
    const needs: Posting[] =
      format > Math.max(FORMATS.privateInput, formatOf(feed.state.spec))
        ? [{ item: { type: 'format', format }, key: `format:${leg}` }]
        : [];
    await this.#deps.feeds.post(feed, [...needs, { item, key: `leg:${leg}` }, ...postings]);
  }

  /** The reader ends with the new pause. */
  undo(caller: Caller, id: string, options: PostOptions): Promise<{ reader: Reader; effects(): Effect[] }> {
    return useRun(this.#deps.feeds, caller, id, async (feed) => {
      const { state } = feed;
      checkRoot(state, 'undo');
      const reader = await this.#postAndFollow(caller, feed, 'undo', options, async () => {
        const posting = forThisPause(feed, { type: 'undo' });
        if (state.iterations.length === 0)
          throw new Refusal('nothing_to_undo', 'The run has no iteration left to undo.');
        return [posting];
      });
      const effects = () =>
        state.undone.find(({ position }) => position >= reader.after)?.calls.flatMap(effectOf) ?? [];
      return { reader, effects };
    });
  }

  /** A call that has waited too long gets a result that says so. With no such call, or nobody to go on for, the run ends. */
  expire(id: string): Promise<void> {
    const { feeds } = this.#deps;
    return feeds.use(id, async (feed) => {
      const { state, posted: atPause } = feed;
      if (!state.paused && !state.waitsForChildren) return;
      const calls = waitingCalls(state);
      const overdue = state.parent ? [] : calls.filter(isOverdue);
      const isLeft = (state.paused && calls.length === 0) || (state.spec.unattended && !overdue.every(isDeferred));
      const postings = isLeft ? [CANCEL] : overdue.map(expiryOf);
      // Its own time may be up, which its driver will find.
      if (state.waitsForChildren) postings.push({ item: { type: 'wake' }, key: `wake:${atPause}` });
      await feeds.post(
        feed,
        postings.map((posting) => ({ ...posting, atPause })),
      );
    });
  }

  /** Lets the calls go on that have waited for this grant. */
  signedIn(id: string, connection: string, grantId: string): Promise<void> {
    const { feeds } = this.#deps;
    const isAnswered = (call: Call) => {
      const wait = signInWaitOf(call);
      return wait?.name === connection && wait.refusedGrant !== grantId;
    };
    const wake = async (feed: Feed) => {
      const calls = openCalls(feed.state).filter(isAnswered);
      await feeds.post(
        feed,
        calls.map((call) => replyPosting(call, { type: 'approved' }, feed.state.owner)),
      );
    };
    return feeds.use(id, wake).catch(unlessRefused);
  }

  /** `asked` is what an idempotency key stands for. A repeat posts nothing, and reads from where the first did. */
  async #postAndFollow(
    caller: Caller,
    feed: Feed,
    asked: unknown,
    options: PostOptions,
    postings: () => Promise<Posting[]>,
  ): Promise<Reader> {
    const { store, feeds } = this.#deps;
    const key = idempotencyKey(caller, options.idempotencyKey, [feed.state.id, integersAsStrings(asked)]);
    const position = feed.committed;
    const guest = replyingGuestOf(caller, feed.state);
    const earlier = await store.inbox.earlier(key);
    await feeds.post(feed, earlier ? [] : await postings(), { key, position });
    const after = Math.min(options.after ?? earlier?.position ?? position, feed.committed);
    return new Reader(feed, { ...options, after, guest });
  }

  /** The request is checked first, so that `beforeRun` is asked only about one that could be posted. */
  async #screenedPostings(caller: Caller, feed: Feed, request: ResumeRequest): Promise<Posting[]> {
    const { store, gate } = this.#deps;
    const { state } = feed;
    const { message: content, answers: given = [] } = request;
    const postings = await this.#postingsFor(caller, feed, request);
    if (![state.spec.agent, ...askingAgents(state, given)].some((agent) => gate.guards(agent))) return postings;
    const ticket = new Ticket(store.files, { owner: state.owner, conversationId: state.conversation?.id });
    try {
      const said = content ? [{ role: 'user' as const, content }] : [];
      const joining = { ticket, replacement: [], answers: given, messages: said };
      const screened = await screenJoining(gate, state, joining);
      if (screened === joining) return postings;
      const { answers, messages, added } = screened;
      const isAsSaid = messages.length === said.length && messages[0] === said[0];
      const item: InboxItem = { type: 'add', added, messages: isAsSaid ? undefined : await ticket.store(messages) };
      await storeAttachments(answers, ticket);
      await ticket.keepFor(state.id);
      // Leave to go on was asked for at the pause that was read before the hook, and holds for no later one.
      const [first] = postings;
      const message = isAsSaid ? content : undefined;
      const passed =
        first?.item.type === 'resume'
          ? [{ ...first, item: { ...first.item, message } }]
          : await this.#postingsFor(caller, feed, { ...request, answers, message });
      return added || !isAsSaid ? [{ item, key: `add:${hashOf(postings.map(({ key }) => key))}` }, ...passed] : passed;
    } finally {
      await ticket.close();
    }
  }

  async #postingsFor(caller: Caller, feed: Feed, request: ResumeRequest): Promise<Posting[]> {
    const { answers = [], message, tool_choice: toolChoice } = request;
    checkRoot(feed.state, 'resume');
    if (new Set(answers.map(({ step_id }) => step_id)).size < answers.length) {
      throw new Refusal('invalid_request', 'answers has two entries for one step.');
    }
    if (caller.owner !== feed.state.owner && (message || toolChoice || answers.length === 0)) {
      throw new Refusal('forbidden', "In someone else's run, you can only answer the calls that wait for your role.");
    }
    if (toolChoice && feed.state.spec.locksToolChoice)
      throw new Refusal('field_locked', "tool_choice cannot be set: the run's agent has locked it.", {
        field: 'tool_choice',
      });
    const tools = await toolsOfRun(feed.state, this.#deps.tools);
    if (toolChoice) checkToolChoice(toolChoice, feed.state.spec, tools);
    const makerOf = async ({ via }: Call) => {
      if (!via) return { state: feed.state, tools };
      const state = await this.#deps.feeds.use(via.origin.runId, (origin) => origin.state);
      return { state, tools: await toolsOfRun(state, this.#deps.tools) };
    };
    const postings = await Promise.all(answers.map((answer) => postingFor(caller, feed.state, answer, makerOf)));
    const item: InboxItem = { type: 'resume', message, toolChoice };
    if (answers.length === 0) return [forThisPause(feed, item)];
    return message || toolChoice
      ? [...postings, { item, key: `with:${hashOf([integersAsStrings(answers), item])}` }]
      : postings;
  }
}

const expiryOf = (call: Call): Posting =>
  isDeferred(call) ? callbackPosting(call.step, { type: 'expired' }) : replyPosting(call, { type: 'expired' });

/** The call has had another answer meanwhile, or its run is gone. */
function unlessRefused(error: unknown): void {
  if (!(error instanceof Refusal)) throw error;
}

/** The owner's token of today replaces the one that started the run, whose roles may since have been taken away. */
function withRolesOf({ owner, tokenRoles: roles }: Caller, state: RunState, postings: Posting[]): Posting[] {
  if (owner !== state.owner || !state.origin) return postings;
  return postings.map((posting) => ({ ...posting, item: { ...posting.item, roles } }));
}

/** Two clicks at one pause are one step. */
function forThisPause(feed: Feed, item: InboxItem): Posting {
  const { paused, inboxRead } = feed.state;
  if (!paused) throw new Refusal('run_not_paused', `The run is not paused: it is ${feed.status}.`);
  return { item, key: `pause:${inboxRead}`, atPause: inboxRead };
}

function effectOf(call: Call): Effect | [] {
  if (!call.started && call.reply?.type !== 'result') return [];
  const { step, id, name, result } = call;
  return {
    step_id: stepId(step),
    tool_call_id: id,
    name,
    arguments: shownArguments(call),
    success: result !== undefined && !result.code,
  };
}
