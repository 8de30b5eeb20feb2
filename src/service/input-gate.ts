import { createHash } from 'node:crypto';
import type { Ticket } from '../files/ticket.ts';
import type { InputMessage } from '../hooks/hooks.ts';
import { allText } from '../hooks/interventions.ts';
import type { HookRunner } from '../hooks/runner.ts';
import { filenameOf } from '../log/attachments.ts';
import type { Additions } from '../log/entries.ts';
import { forCaller } from '../log/messages.ts';
import { fingerprintOf } from '../log/posted-history.ts';
import { unansweredIn } from '../log/unanswered.ts';
import type { Caller } from '../policy/caller.ts';
import { checkMinute, countRequest, type Quotas, withOneMore } from '../policy/quotas.ts';
import { type Attachment, attachmentsOf, type Message, mapAttachments, type Part } from '../protocol/messages.ts';
import { Refusal, requestTooLarge, shuttingDown } from '../protocol/refusal.ts';
import type { Store } from '../store/store.ts';
import { Semaphores } from '../support/semaphore.ts';
import { untilAborted } from '../support/timers.ts';
import type { RunInfo } from '../tools/tool.ts';

/** How many denied messages of one history are remembered: the last. */
const MAX_MARKS = 64;

const WITHHELD = '[This result was withheld.]';

/** What a caller wants a run to take in. */
export interface Entrance {
  run: RunInfo;
  /** The agents of other runs that the messages may come to join. */
  otherAgents?: (string | undefined)[];
  messages: Message[];
  instructions?: string;
  /** It is to store the messages' files. */
  ticket: Ticket;
  /** The client's whole history, if it is one that keeps what was denied, and posts that again with its next message. */
  history?: Message[];
}

export interface Passage {
  /** The hook's own messages, if it gave any, or else those that passed. */
  input: Message[];
  /** The same for a history in which the messages are scattered: what became of each, and what has no place of its own. */
  inPlace: Map<Message, Message | undefined>;
  extra: Message[];
  added?: Additions;
}

/** Puts input to `beforeRun` before any of it is stored. */
export class InputGate {
  readonly #hooks: HookRunner;
  readonly #store: Store;
  readonly #quotas: Quotas;
  readonly #maxBytes: number;
  readonly #repeats = new Semaphores(1);
  readonly #closing = new Set<AbortController>();
  /** Whether any run has the hook. */
  readonly isInUse: boolean;

  constructor(hooks: HookRunner, store: Store, quotas: Quotas, maxBytes: number) {
    this.#hooks = hooks;
    this.#store = store;
    this.#quotas = quotas;
    this.#maxBytes = maxBytes;
    this.isInUse = hooks.anyoneHas('beforeRun');
  }

  guards(agent: string | undefined): boolean {
    return this.#hooks.has('beforeRun', agent);
  }

  /** A repeat that comes while the hook is being asked waits for the first request, and then finds what that has begun. */
  inTurn<T>({ owner }: Caller, idempotencyKey: string | undefined, work: () => Promise<T>): Promise<T> {
    if (!this.isInUse || idempotencyKey === undefined) return work();
    return this.#repeats.use(JSON.stringify([owner, idempotencyKey]), work);
  }

  /** For a request that starts or steers a run. The rate limit counts it first, because the hook may call a paid model. */
  async passOpening(entrance: Entrance): Promise<Passage> {
    await this.#limit(entrance, countRequest);
    return this.pass(entrance);
  }

  /** For one that resumes a run. It counts only if it does not pass, and is refused only once such have overfilled the minute. */
  async passJoining(entrance: Entrance): Promise<Passage> {
    await this.#limit(entrance, checkMinute);
    try {
      return await this.pass(entrance);
    } catch (error) {
      if (error instanceof Refusal && error.code === 'input_denied') await this.#limit(entrance, withOneMore);
      throw error;
    }
  }

  async #limit({ run }: Entrance, rule: typeof countRequest): Promise<void> {
    if (this.#quotas.runsPerMinute > 0)
      await this.#store.usage.changeMinute(run.owner, (minute, now) => rule(minute, now, this.#quotas));
  }

  /** Throws `input_denied`. By itself it counts no request, which suits a handoff. */
  async pass(entrance: Entrance): Promise<Passage> {
    const { run, messages, history } = entrance;
    const texts = await this.#textsOfFiles(entrance);
    const originals = new Map(messages.map((message) => [message, message]));
    let kept: Map<Message, Message | undefined> = originals;
    let verdict = await this.#ask(entrance, messages, texts);
    if (verdict.deny !== undefined && !verdict.hasFailed && history) {
      const marks = new Map(unansweredOf(entrance).map((message) => [message, markOf(message)]));
      const known = marks.size > 0 ? await this.#store.denials.among(run.owner, [...marks.values()]) : new Set();
      const isOld = (message: Message) => known.has(marks.get(message)) && message !== messages.at(-1);
      kept = new Map(messages.map((message) => [message, isOld(message) ? withheld(message) : message]));
      if (messages.some(isOld)) verdict = await this.#ask(entrance, present(kept), texts);
      const isDenied = verdict.deny !== undefined && !verdict.hasFailed;
      const denied = [...marks].filter(([message]) => isDenied || isOld(message));
      await this.#store.denials.note(
        run.owner,
        denied.map(([, mark]) => mark),
      );
    }
    if (verdict.deny !== undefined) throw new Refusal('input_denied', verdict.deny);

    const { context, system } = verdict;
    const known = new Set(texts.values());
    const input = verdict.input?.map((message) => mapAttachments(message, (part) => asReturned(part, known)));
    const added = context || system !== undefined ? { context, system } : undefined;
    return input ? { input, ...placed(kept, input), added } : { input: present(kept), inPlace: kept, extra: [], added };
  }

  /** Turns away the requests that wait for a verdict. */
  close(): void {
    for (const each of this.#closing) each.abort(shuttingDown());
  }

  #ask({ run, otherAgents = [], instructions }: Entrance, messages: Message[], texts: Map<Attachment, string>) {
    const withText = (part: Attachment) => (texts.has(part) ? { ...part, text: texts.get(part) } : part);
    const input: InputMessage[] = messages.map((message) => mapAttachments(forCaller(message), withText));
    const given = { input, instructions, text: allText(input, instructions) };
    const check = (verdict: { input?: unknown[] }) => {
      if (verdict.input?.length === 0 && input.length > 0)
        throw new Error('It left no message. Return { deny } instead.');
    };
    const closing = new AbortController();
    this.#closing.add(closing);
    const asked = this.#hooks.ask('beforeRun', run, given, { agents: [run.agent, ...otherAgents], check });
    return untilAborted(asked, closing.signal).finally(() => this.#closing.delete(closing));
  }

  async #textsOfFiles({ messages, ticket }: Entrance): Promise<Map<Attachment, string>> {
    const texts = new Map<Attachment, string>();
    let bytes = 0;
    for (const part of messages.flatMap(attachmentsOf)) {
      const text = await ticket.preview(part);
      if (text === undefined) continue;
      // A small request can name large files, and the hook is never shown only a part of one.
      bytes += text.length;
      if (bytes > this.#maxBytes) throw requestTooLarge(this.#maxBytes);
      texts.set(part, text);
    }
    return texts;
  }
}

/** The same history, with what became of its new messages. */
export const withPassed = <Kind extends Message>(history: Kind[], { inPlace }: Passage): (Kind | Message)[] =>
  history.flatMap((message) => (inPlace.has(message) ? (inPlace.get(message) ?? []) : message));

/** A hook does not say which message it has denied, so it is taken to be among these. */
function unansweredOf({ messages, history = [] }: Entrance): Message[] {
  const answered = new Set(history);
  for (const message of unansweredIn(history)) answered.delete(message);
  return messages.filter((message) => !answered.has(message) && /^(user|tool)$/.test(message.role)).slice(-MAX_MARKS);
}

/** Three bytes of a hash: enough to know a message again, and too few to tell what it said. */
const markOf = ({ role, content }: Message): number =>
  createHash('sha256')
    .update(fingerprintOf([{ role, content } as Message]))
    .digest()
    .readUIntBE(0, 3);

/** A call must keep a result. */
const withheld = (message: Message): Message | undefined =>
  message.role === 'tool' ? { ...message, content: WITHHELD } : undefined;

const present = (kept: Passage['inPlace']): Message[] => [...kept.values()].filter((message) => message !== undefined);

/** A list of the same shape replaces the messages one by one. In any other, only a result has a place of its own. */
function placed(kept: Passage['inPlace'], returned: Message[]): Pick<Passage, 'inPlace' | 'extra'> {
  const shown = present(kept);
  const isSameShape = returned.length === shown.length && shown.every(({ role }, at) => returned[at]?.role === role);
  const results = new Map(
    returned.flatMap((each) => (each.role === 'tool' ? [[each.tool_call_id, each] as const] : [])),
  );
  const inOrder = returned.values();
  const replacementOf = (message: Message): Message | undefined => {
    if (isSameShape) return inOrder.next().value;
    return (message.role === 'tool' && results.get(message.tool_call_id)) || withheld(message);
  };
  const inPlace = new Map([...kept].map(([original, message]) => [original, message && replacementOf(message)]));
  const used = new Set(inPlace.values());
  return { inPlace, extra: returned.filter((message) => !used.has(message)) };
}

/** A file whose text the hook has changed becomes that text. */
function asReturned({ text, ...part }: Attachment & { text?: string }, known: Set<string>): Part {
  if (text === undefined || known.has(text)) return part;
  const file_data = `data:text/plain;base64,${Buffer.from(text).toString('base64')}`;
  return { type: 'file', file: { filename: filenameOf(part), file_data } };
}
