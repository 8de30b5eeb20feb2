import type { RunRecord, StoredMessage } from '../../client/index.ts';
import { type Turn, turnOf, type Versions } from './turn.ts';

// From what the server says of one branch to the turns on screen. All of it is pure.

/** The messages of a branch, oldest first. */
export interface Outline {
  messages: StoredMessage[];
  /** The ids of the user's messages. Needed only for the siblings of an answer, which may be of either kind. */
  questions: Set<string | undefined>;
}

/** `runs` are oldest first. `empty` is a regenerate that came to nothing, to be shown in place of the answer. */
export function turnsOf(runs: RunRecord[], outline: Outline, empty?: RunRecord): Turn[] {
  const turns = runs.map((run) => cutToBranch(run, outline.messages));
  const replaced = empty ? runs.findIndex(({ user_message_id }) => user_message_id === empty.message_id) : -1;
  if (empty && replaced >= 0)
    turns.splice(replaced, Infinity, turnOf({ ...empty, input: runs[replaced]?.input ?? [] }));
  return withVersions(turns, outline);
}

/** A run comes with all its steps, even if the branch leaves it before its answer, or in the middle. */
function cutToBranch(run: RunRecord, messages: StoredMessage[]): Turn {
  const turn = turnOf(run);
  const stored = messages.filter(({ run_id }) => run_id === run.id);
  const last = stored.at(-1);
  if (turn.phase !== 'ended' || !last || last.id === run.message_id) return turn;
  const rounds = stored.slice(stored.findIndex(({ id }) => id === run.user_message_id) + 1);
  const kept = rounds.filter(({ role }) => role === 'assistant').length;
  const steps = run.steps.filter(({ iteration }) => iteration <= kept);
  return { ...turn, steps, summary: { ...run, message_id: last.id }, failure: undefined, isCut: true };
}

export function withVersions(turns: Turn[], { messages, questions }: Outline): Turn[] {
  const places = new Map(messages.map(({ id }, at) => [id, at]));
  const after = (id: string | undefined) => messages[(places.get(id ?? '') ?? Number.NaN) + 1];
  return turns.map((turn, at) => {
    if (!turn.summary) return turn;
    const { user_message_id: question = '', message_id: last } = turn.summary;
    const before = turns[at - 1]?.summary;
    const first = before ? after(before.message_id) : messages[0];
    const followsQuestion = before && before.message_id === before.user_message_id;
    const rivals = first?.sibling_ids.filter((id) => !followsQuestion || questions.has(id)) ?? [];
    const isOpen = at === turns.length - 1 && last === question;
    const versions = {
      question: first && among(first.id, rivals),
      answer: answersTo(question, after(question), isOpen, questions),
    };
    return JSON.stringify(versions) === JSON.stringify(turn.versions) ? turn : { ...turn, versions };
  });
}

/**
 * What follows a question is an answer or, where it got none, the next question. All of the latter are one version
 * of its answer. So is the question itself while nothing on screen follows it.
 */
function answersTo(
  question: string,
  next: StoredMessage | undefined,
  isOpen: boolean,
  questions: Outline['questions'],
) {
  if (!next) return undefined;
  const isFollowUp = next.role === 'user';
  const followUp = isFollowUp ? next.id : next.sibling_ids.findLast((id) => questions.has(id));
  const all = next.sibling_ids.filter((id) => id === followUp || !questions.has(id));
  return isOpen ? among(question, [...all, question]) : among(next.id, all);
}

const among = (id: string, all: string[]): Versions | undefined => (all.length > 1 ? { id, all } : undefined);

/** Whether `Outline.questions` is needed. */
export const mayMixKinds = (messages: StoredMessage[]): boolean =>
  messages.some(({ sibling_ids }, at) => sibling_ids.length > 1 && messages[at - 1]?.role === 'user');
