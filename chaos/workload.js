import { randomFor } from './random.js';

/** The tools that each kind of run calls. Only `look` is repeatable, and only `gated` needs approval. */
export const TOOLS_OF = { text: [], tools: ['charge', 'look'], approval: ['gated', 'look'], conversation: ['charge'] };
const TURNS_PER_CONVERSATION = 3;
const TOOL_MS = 200;

/** The work, as a list of sessions. A session is the runs that one client makes in turn. */
export function planSessions(seed, count) {
  const random = randomFor(seed, 'plan');
  const sessions = [];
  for (let planned = 0; planned < count; planned += sessions.at(-1).length) {
    const kind = random.pick(Object.keys(TOOLS_OF));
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
      })),
    );
  }
  return sessions;
}

/** An answer names its run, and how many turns the model was shown before it. */
export const wordsOf = (name, turn, length = 12) => Array.from({ length }, (_, n) => `${name}/${turn}/${n} `);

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
    const calls = (TOOLS_OF[kind] ?? []).map((tool) => ({
      name: tool,
      args: { label: `${name} ${tool}`, ms: TOOL_MS },
    }));
    if (calls.length > 0 && messages.at(-1).role === 'user') return { calls, gapMs: 20 };
    return { text: wordsOf(name, questions.length - 1), gapMs: 20 };
  };
}
