import { toolResult } from '../src/tools/tool-result.ts';
import { insist } from './client.js';
import { sleep } from './scheduler.js';
import { imageOf } from './script.js';
import { Work } from './work.js';

const YEAR_MS = 365 * 86_400_000;
const PARAMETERS = { type: 'object', properties: { job: { type: 'string' } }, required: ['job'] };

export const TOOL_NAMES = ['look', 'pay', 'wire', 'refund', 'render', 'draw', 'crash', 'dump'];
export const REPEATABLE = new Set(['look', 'draw', 'crash', 'dump']);

export const CLIENT_TOOL = { type: 'function', function: { name: 'pick', parameters: PARAMETERS } };

export const resultOf = (job) => `result of ${job.id}`;

/** The config's tools. They keep their own record of what they really did. */
export function toolsOf(node) {
  const { world } = node;
  const isHeldBack = (owner) => node.isStrict && owner.startsWith('trial');
  const tool = (name, policy, finish = resultOf) => ({
    name,
    parameters: PARAMETERS,
    repeatable: REPEATABLE.has(name),
    timeoutMs: 8000,
    ...policy,
    async execute(args, context) {
      const job = world.jobs.get(args.job);
      const { runId, owner, idempotencyKey: key, signal } = context;
      const needsApproval = name === 'look' ? isHeldBack(owner) : policy.approval;
      if (needsApproval && job.approvals === 0)
        world.violate('rules', `${name} ran for ${job.id}, which nobody had approved`);
      if (name === 'pay' && isHeldBack(owner))
        world.violate('rules', `pay ran for ${owner} on ${node.name}, whose roles forbid it`);
      const earlier = job.starts.find((start) => start.runId === runId);
      if (earlier && !REPEATABLE.has(name)) world.violate('effects', `${name} ran twice for ${job.id} in ${runId}`);
      if (earlier && earlier.key !== key) world.violate('effects', `${name} ran again for ${job.id} under another key`);
      const start = { runId, key };
      job.starts.push(start);
      if (name === 'render') callBackLater(world, job, start, context.callbackToken);

      const work = new Work(node, { message: job.message, runId }, `${name} for ${job.id}`, signal);
      await new Promise((resolve, reject) => {
        node.after(name === 'crash' ? 1 : job.ms, resolve);
        if (job.heedsSignal) signal.addEventListener('abort', () => reject(signal.reason));
      });
      work.end();
      if (job.fails && name !== 'crash') throw new Error(`failure of ${job.id}`);
      start.hasFinished = true;
      return finish(job, context);
    },
  });
  return [
    tool('look', { approval: ({ owner }) => isHeldBack(owner) }),
    tool('pay', {}),
    tool('wire', { approval: true }),
    tool('refund', { approval: { role: 'boss' } }),
    tool('render', {}, (job, { defer }) => defer({ timeoutMs: job.callsBack === 'surely' ? YEAR_MS : 1000 })),
    tool('draw', {}, (job) => toolResult({ content: resultOf(job), images: [imageOf(world).url] })),
    tool('dump', {}, (job) => resultOf(job).padEnd(100_000, ' .')),
    tool('crash', {}, () => {
      world.fault('crash by a tool', node);
      node.exit();
      return new Promise(() => {});
    }),
  ];
}

/** The service that does the job. Like a real one, it tries again after a 503 and gives up after a 409. */
function callBackLater(world, job, start, token) {
  if (job.callsBack === 'never') return;
  world.spawn(`the callback for ${job.id}`, async () => {
    await sleep(job.callsBack === 'late' ? job.ms + world.random.spread(900, 2000) : world.random.spread(1, 6000));
    const { code = 'accepted' } = await insist(world, (engine) => engine.callback(token, { result: resultOf(job) }));
    world.trace?.(`callback for ${job.id}: ${code}`);
    start.callback = code;
    world.did(`callback ${code === 'accepted' ? code : 'refused'}`);
  });
}
