import { randomFor } from './random.js';

/** The tools that each kind of run calls. Only `look` is repeatable, and only `gated` needs approval. */
export const TOOLS_OF = { text: [], tools: ['charge', 'look'], approval: ['gated', 'look'], conversation: ['charge'] };
/** `render` waits for a callback. */
const MORE_TOOLS_OF = { tree: ['charge'], branch: ['charge'], callback: ['render', 'look'] };
/** A tree has five runs on three levels, with an approval on the second, and an approval and a callback on the third. */
const CHILDREN_OF = { tree: ['branch', 'approval'], branch: ['approval', 'callback'] };
const KINDS = [...Object.keys(TOOLS_OF), 'callback', 'tree'];
const CANCELLED_TREE_SHARE = 0.3;
/** From before the first child has started to about the tree's end. */
const CANCEL_WITHIN_MS = [300, 1000, 4000];
const TURNS_PER_CONVERSATION = 3;
const TOOL_MS = 200;

/** The work, as a list of sessions. A session is the runs that one client makes in turn. */
export function planSessions(seed, count) {
  const random = randomFor(seed, 'plan');
  const sessions = [];
  for (let planned = 0; planned < count; planned += sessions.at(-1).length) {
    const kind = random.pick(KINDS);
    const length = Math.min(kind === 'conversation' ? TURNS_PER_CONVERSATION : 1, count - planned);
    const user = `user-${sessions.length % 20}`;
    sessions.push(
      Array.from({ length }, (_, turn) => ({
        kind,
        turn,
        user,
        name: `${kind} ${planned + turn}`,
        conversation: kind === 'conversation' ? `conversation-${planned}` : undefined,
        approve: random.chance(0.8),
        ...(kind === 'tree' && {
          agent: 'tree',
          cancelAfterMs: random.chance(CANCELLED_TREE_SHARE) ? random.below(random.pick(CANCEL_WITHIN_MS)) : undefined,
        }),
      })),
    );
  }
  return sessions;
}

/** An answer names its run, and how many turns the model was shown before it. */
export const wordsOf = (name, turn, length = 12) => Array.from({ length }, (_, n) => `${name}/${turn}/${n} `);

/** What the model calls in the run of this name. Siblings give their calls the same ids, as real models do. */
export function callsOf(name) {
  const [kind, number] = name.split(' ');
  const tools = (TOOLS_OF[kind] ?? MORE_TOOLS_OF[kind] ?? []).map((tool) => ({
    name: tool,
    args: { label: `${name} ${tool}`, ms: TOOL_MS },
  }));
  const children = (CHILDREN_OF[kind] ?? []).map((child, at) => ({
    name: child === 'branch' ? 'agents__branch' : 'agents__leaf',
    args: { task: `${child} ${number}.${at}` },
  }));
  return [...tools, ...children].map((call, at) => (kind === 'conversation' ? call : { ...call, id: `call_${at}` }));
}

/** The model. A run's message is its name, which starts with its kind. */
export function modelScript() {
  const stalled = new Set();
  return ({ body: { messages } }) => {
    const questions = messages.filter(({ role }) => role === 'user');
    const name = questions.at(-1).content;
    const [kind] = name.split(' ');
    if (kind === 'long') return { text: wordsOf(name, 0, 150), gapMs: 20 };
    if (kind === 'stall' && !stalled.has(name)) {
      stalled.add(name);
      return { text: 'Wait', end: 'hang' };
    }
    const calls = callsOf(name);
    if (calls.length > 0 && messages.at(-1).role === 'user') return { calls, gapMs: 20 };
    return { text: wordsOf(name, questions.length - 1), gapMs: 20 };
  };
}
