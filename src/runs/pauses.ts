import { validatedArguments } from '../loop/arguments.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Effect } from '../protocol/resources.ts';
import type { Answer, ResumeRequest } from '../protocol/resume-request.ts';
import { CANCEL, type Posting } from '../store/inbox-store.ts';
import { messageOf } from '../support/errors.ts';
import { canonicalJson, hashOf } from '../support/json.ts';
import { quote } from '../support/text.ts';
import { type Caller, idempotencyKey, mayAnswer, useRun } from './caller.ts';
import type { InboxItem, Reply } from './entries.ts';
import type { Feed } from './feed.ts';
import type { Parts } from './parts.ts';
import { Reader } from './reader.ts';
import { statusOf } from './record.ts';
import { checkToolChoice } from './resolve.ts';
import type { RequestOptions } from './runs.ts';
import { type Call, isWaiting, openCalls, type RunState } from './state.ts';
import { shownArguments, stepId } from './steps.ts';

/** What can be said to a run that waits. Each is one more item in its inbox. */
export class Pauses {
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** The reader starts with what follows. */
  resume(caller: Caller, id: string, request: ResumeRequest, options: RequestOptions): Promise<Reader> {
    return this.postAndFollow(caller, id, request, options, async (feed) => {
      const { answers = [], message, tool_choice: toolChoice } = request;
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
      if (toolChoice) checkToolChoice(toolChoice, feed.state.spec.tools);
      const postings = await Promise.all(answers.map((answer) => this.postingFor(caller, feed.state, answer)));
      const item: InboxItem = { type: 'resume', message, toolChoice };
      if (answers.length === 0) return [forThisPause(feed, item)];
      return message || toolChoice ? [...postings, { item, key: `with:${hashOf([answers, item])}` }] : postings;
    });
  }

  /** The reader ends with the new pause. */
  async undo(caller: Caller, id: string, options: RequestOptions): Promise<{ reader: Reader; effects(): Effect[] }> {
    const reader = await this.postAndFollow(caller, id, 'undo', options, async (feed) => {
      const posting = forThisPause(feed, { type: 'undo' });
      if (feed.state.iterations.length === 0)
        throw new Refusal('nothing_to_undo', 'The run has no iteration left to undo.');
      return [posting];
    });
    const effects = () =>
      reader.feed.state.undone.find(({ position }) => position >= reader.after)?.calls.flatMap(effectOf) ?? [];
    return { reader, effects };
  }

  /** A call that has waited too long gets a result that says so. With no such call, or nobody to go on for, the run ends. */
  expire(id: string): Promise<void> {
    return this.parts.feeds.use(id, async ({ state, posted }) => {
      const calls = state.spec.unattended ? [] : openCalls(state).filter(isWaiting);
      const postings =
        calls.length > 0 ? calls.filter(isOverdue).map((call) => answerPosting(call, { type: 'expired' })) : [CANCEL];
      if (state.paused)
        await this.parts.store.inbox.post(
          id,
          postings.map((posting) => ({ ...posting, atPause: posted })),
        );
    });
  }

  private postAndFollow(
    caller: Caller,
    id: string,
    asked: unknown,
    options: RequestOptions,
    postingsFor: (feed: Feed) => Promise<Posting[]>,
  ): Promise<Reader> {
    const { inbox } = this.parts.store;
    return useRun(
      this.parts.feeds,
      caller,
      id,
      async (feed) => {
        const key = idempotencyKey(caller, options.idempotencyKey, [id, asked]);
        const position = feed.committed;
        const earlier = await inbox.earlier(key);
        feed.notePosted(await inbox.post(id, earlier ? [] : await postingsFor(feed), { key, position }));
        return new Reader(feed, {
          ...options,
          after: Math.min(options.after ?? earlier?.position ?? position, feed.committed),
        });
      },
      asked === 'undo' ? undefined : mayAnswer,
    );
  }

  private async postingFor(caller: Caller, state: RunState, answer: Answer): Promise<Posting> {
    const call = state.iterations.flatMap(({ calls }) => calls).find(({ step }) => stepId(step) === answer.step_id);
    const refuse = (why: string) => new Refusal('invalid_request', `answers: ${quote(answer.step_id)} ${why}`);
    if (!call?.wait) throw refuse('is not a call that waits for an answer.');
    const { role } = call.wait;
    if (role ? !caller.roles?.includes(role) : caller.owner !== state.owner) {
      throw new Refusal(
        'forbidden',
        `${answer.step_id} waits for ${role ? `someone with the role ${quote(role)}` : "the run's owner"}.`,
      );
    }
    if (!call.reply && (call.result || isOverdue(call))) {
      throw new Refusal(
        'already_answered',
        `${answer.step_id} no longer waits: it has expired, or the run was stopped.`,
      );
    }
    const { approve, reason, result, success } = answer;
    if (approve === false) return answerPosting(call, { type: 'denied', reason: reason ?? undefined }, caller);
    if (call.wait.kind === 'client_tool') {
      if (approve) throw refuse('is a client tool, and needs a result.');
      return answerPosting(call, { type: 'result', result, success: success ?? true }, caller);
    }
    if (!approve) throw refuse('waits for approval, and needs approve.');
    if (answer.arguments && call.hidden) throw refuse('has hidden arguments, which cannot be edited.');
    const tool = answer.arguments && this.parts.tools.get(call.name);
    if (tool && answer.arguments) {
      await validatedArguments(state, tool, answer.arguments).catch((error) =>
        Promise.reject(refuse(`cannot run so. ${messageOf(error)}`)),
      );
    }
    return answerPosting(
      call,
      { type: 'approved', arguments: answer.arguments ? canonicalJson(answer.arguments) : undefined },
      caller,
    );
  }
}

const isOverdue = ({ wait }: Call) => wait !== undefined && wait.expiresAt <= Date.now();

function answerPosting({ step }: Call, reply: Reply, caller?: Caller): Posting {
  return { item: { type: 'answer', step, reply, by: caller?.owner }, key: `answer:${step}` };
}

/** Two clicks at one pause are one step. */
function forThisPause(feed: Feed, item: InboxItem): Posting {
  const { paused, inboxRead } = feed.state;
  if (!paused) throw new Refusal('run_not_paused', `The run is not paused: it is ${statusOf(feed)}.`);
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
