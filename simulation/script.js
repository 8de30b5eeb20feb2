// What the model is to do about a message. It is fixed when the message is made, and found again by the tag in its text.

const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000049444154', 'hex');

const CALLS = {
  plain: {},
  tools: { look: 4, pay: 5, draw: 1, pick: 1, nonsense: 1 },
  approval: { wire: 4, refund: 2, pick: 1, pay: 2 },
  callback: { render: 4, pay: 1, wire: 1 },
  tree: { agents__helper: 5, pay: 1, wire: 1 },
  handoff: { handoff__closer: 1 },
  poison: { crash: 1 },
  hog: { dump: 1 },
};

/** Few enough that owners and conversations share their bytes. One in twenty is stored in several pieces. */
export function imageOf({ random }) {
  const bytes = Buffer.concat([PNG, Buffer.alloc(random.chance(0.05) ? 270_000 : 20, random.whole(1, 4))]);
  return { bytes, url: `data:image/png;base64,${bytes.toString('base64')}` };
}

/**
 * A thread is the history that a model reads: a conversation, or one run outside any. A message also collects what
 * became of it, such as `runId` and `verdict`.
 */
export function newMessage(world, thread, kind, parent) {
  const { random, messages } = world;
  const number = messages.length;
  const message = { number, text: `[m${number}]`, thread, kind, depth: (parent?.depth ?? 0) + 1 };
  message.root = parent?.root ?? message;
  messages.push(message);
  const rounds = { plain: 0, handoff: 1, poison: 1, hog: 6 }[kind] ?? random.whole(1, 2);
  const width = () => (kind === 'handoff' || kind === 'poison' ? 1 : random.whole(1, 3));
  message.rounds = Array.from({ length: rounds }, () =>
    Array.from({ length: width() }, () => newJob(world, message, random.weighted(CALLS[kind]))),
  );
  return message;
}

/** One call of a tool. */
function newJob(world, message, tool) {
  const { random, jobs } = world;
  const job = {
    id: `j${jobs.size}`,
    tool,
    message,
    ms: random.chance(0.06) ? random.spread(1000, 10_000) : random.spread(0.1, 300),
    fails: random.chance(0.05),
    heedsSignal: random.chance(0.7),
    approves: random.chance(0.8),
    /** Approvals that have been sent, and not refused. */
    approvals: 0,
    /** Each time that the tool really began. */
    starts: [],
  };
  jobs.set(job.id, job);
  if (tool === 'render') job.callsBack = random.weighted({ surely: 6, late: 2, never: 1 });
  if (tool === 'agents__helper') {
    const kind = random.weighted({ plain: 3, tools: 3, approval: 2, callback: 1, tree: message.depth < 2 ? 1 : 0 });
    job.child = newMessage(world, { owner: message.thread.owner }, kind, message);
  }
  return job;
}

export const messagesIn = (world, text) =>
  [...text.matchAll(/\[m(\d+)\]/g)].map(([, number]) => world.messages[number]);

export const jobIn = (world, text) => world.jobs.get(/"job":"(j\d+)"/.exec(text)?.[1]);

/** A model's text begins with the id of its answer. */
export const answerIn = (world, text) => world.answers.get(/^\((a\d+)\)/.exec(text)?.[1]);
