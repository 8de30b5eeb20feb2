// What a careful client does: it tries again where it is told to, on any node, and believes what it is told.

import { sleep } from './scheduler.js';
import { jobIn } from './script.js';
import { resultOf } from './tools.js';
import { View } from './view.js';

/** After these, the request may or may not take effect. */
const DOUBTS = ['cut', 'outcome_unknown'];
export const TRANSIENT = [...DOUBTS, 'store_unavailable', 'overloaded', 'shutting_down', 'handed_over'];

export const callerOf = (owner) => ({ owner, roles: [owner.startsWith('trial') ? 'trial' : 'member'] });

const rest = ({ random }) => sleep(random.spread(20, 1500));

/** Tries until the answer is not a transient one. `wasInDoubt` says that an earlier try may have taken effect. */
export async function insist(world, work) {
  for (let wasInDoubt = false; ; await rest(world)) {
    const outcome = await world.call(work);
    if (!TRANSIENT.includes(outcome.code)) return { ...outcome, wasInDoubt };
    wasInDoubt ||= DOUBTS.includes(outcome.code);
  }
}

/** Holds the server to the refusals that it has a reason for. True if there was none. */
export function expect(world, what, { code, error }, ...reasonable) {
  if (code && !reasonable.includes(code)) world.violate('silence', `${what} was refused as ${code}: ${error?.message}`);
  return !code;
}

/**
 * Sends a message, and returns its run. With an idempotency key it tries until it knows. Without one it tries once,
 * so that what it was told can be held against what happens.
 */
export async function send(world, message, fields) {
  const { random } = world;
  const { thread } = message;
  const request = { ...fields, seed: message.number, background: random.chance(0.2) || undefined };
  const options = { ...callerOf(thread.owner), idempotencyKey: random.chance(0.6) ? message.text : undefined };
  const chat = (engine) => engine.chat(request, options);
  world.trace?.(`sends ${message.text}`, [options.idempotencyKey, request.conversation_id, request.if_busy]);
  const outcome = await (options.idempotencyKey ? insist(world, chat) : world.call(chat));
  const { value, code, error, node } = outcome;
  message.wasInDoubt = outcome.wasInDoubt || DOUBTS.includes(code);
  message.runId = value?.runId ?? value?.run_id ?? (code === 'handed_over' ? error.details.run_id : undefined);
  world.trace?.(`sent ${message.text}`, [code, message.runId]);
  if (message.runId) {
    message.verdict = 'accepted';
    return Object.assign(world.run(message.runId, thread), value?.runId && { unread: { stream: value, node } });
  }
  const reasons = [...TRANSIENT, ...(thread.id ? ['conversation_busy'] : [])];
  // Its parent, its file or even its new run may have been deleted.
  if (thread.isDeleting || thread.losesFile || world.hasJumped) reasons.push('invalid_request');
  if (thread.isDeleting || world.hasJumped) reasons.push('not_found');
  expect(world, message.text, outcome, ...reasons);
  if (!message.wasInDoubt && code !== 'not_found') message.verdict = 'refused';
  return undefined;
}

/** Follows a run to its end, and answers what it asks. Returns its ending, unless it is deleted first. */
export async function finish(world, run) {
  const view = new View(world, run);
  const caller = callerOf(run.thread.owner);
  const { unread } = run;
  run.unread = undefined;
  const follow = async (engine, connection) =>
    view.read(await engine.follow(run.id, { ...caller, lastEventId: view.lastEventId }), connection);
  let outcome = await (unread
    ? unread.node.call((_, connection) => view.read(unread.stream, connection))
    : world.call(follow));
  for (; !view.ending; outcome = await world.call(follow)) {
    if (!mayGoOn(world, run, outcome)) return undefined;
    const pending = outcome.value?.data.pending?.filter(({ kind }) => kind !== 'callback') ?? [];
    if (pending.length > 0) await Promise.all(pending.map((each) => answer(world, run, each, view)));
    await (outcome.code || outcome.value ? rest(world) : sleep(world.random.spread(1, 100)));
  }
  return view.ending;
}

/** A second reader, who stays through pauses. It may be slow, and its token may expire. */
export async function watch(world, run) {
  const { random } = world;
  const view = new View(world, run);
  const paceMs = random.chance(0.4) ? random.spread(10, 1000) : undefined;
  const lastsMs = random.chance(0.4) ? Math.round(random.spread(5, 3000)) : Infinity;
  const follow = async (engine, connection) => {
    const expiresAt = connection.node.now() + lastsMs;
    const token = lastsMs < Infinity && { expiresAt: new Date(expiresAt) };
    const options = { ...callerOf(run.thread.owner), ...token, lastEventId: view.lastEventId, wait: true };
    return view.read(await engine.follow(run.id, options), connection, { expiresAt, paceMs });
  };
  for (; !view.ending; await rest(world)) {
    const outcome = await world.call(follow);
    if ((outcome.code === 'unauthorized' && lastsMs < Infinity) || !mayGoOn(world, run, outcome)) return;
  }
}

function mayGoOn(world, run, outcome) {
  const { code } = outcome;
  if (code === 'not_found' && !run.thread.isDeleting) world.violate('post', `${run.id} was accepted, and is not there`);
  else expect(world, `following ${run.id}`, outcome, ...TRANSIENT, 'not_found');
  return !code || TRANSIENT.includes(code);
}

async function answer(world, run, { step_id, kind, role }, view) {
  const { random } = world;
  const job = jobIn(world, view.steps.find(({ id }) => id === step_id).arguments);
  // A few are answered just as their wait expires.
  await sleep(random.chance(0.01) ? random.spread(19_000, 21_000) : random.spread(1, 500));
  const reply = kind === 'approval' ? { approve: job.approves } : { result: resultOf(job) };
  const caller = role ? { owner: 'boss', roles: [role] } : callerOf(run.thread.owner);
  if (reply.approve) job.approvals++;
  const outcome = await world.call((engine) =>
    engine.resume(run.id, { answers: [{ step_id, ...reply }], background: true }, caller),
  );
  world.trace?.(`answered ${job.id}`, [reply, outcome.code]);
  // An approver has no business with a run that no longer waits for them.
  const gone = role || run.thread.isDeleting ? ['not_found'] : [];
  if (expect(world, `the answer to ${job.id}`, outcome, ...TRANSIENT, 'already_answered', 'run_not_paused', ...gone)) {
    run.replies.set(step_id, { job, ...reply });
    world.did(kind === 'approval' ? `call ${reply.approve ? 'approved' : 'denied'}` : 'result from a client');
  } else if (reply.approve && !DOUBTS.includes(outcome.code)) {
    // It was told that nothing will come of this approval, and thinks better of it.
    job.approvals--;
    job.approves = false;
  }
}

export async function cancel(world, run) {
  const outcome = await insist(world, (engine) => engine.cancel(run.id, callerOf(run.thread.owner)));
  world.trace?.(`cancelled ${run.id}`, [outcome.code]);
  if (expect(world, `the cancel of ${run.id}`, outcome, run.thread.isDeleting && 'not_found'))
    run.cancelledAt ??= world.time;
}

/** Deletes something that the client knows to exist, and with it these runs. */
export async function remove(world, what, runs, work) {
  const outcome = await insist(world, work);
  world.trace?.(`deleted ${what}`, [outcome.code]);
  if (outcome.code === 'not_found' && !outcome.wasInDoubt)
    world.violate('outcome', `${what} is gone, though each try to delete it was refused`);
  expect(world, `deleting ${what}`, outcome, 'not_found', 'conversation_busy');
  if (outcome.code) return false;
  for (const run of runs) run.deletedAt = world.time;
  return true;
}
