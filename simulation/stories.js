// What the clients set out to do.

import { callerOf, cancel, expect, finish, insist, remove, send, TRANSIENT, watch } from './client.js';
import { sleep } from './scheduler.js';
import { imageOf, newMessage } from './script.js';
import { CLIENT_TOOL } from './tools.js';

const OWNERS = ['ann', 'bob', 'trial-cy'];
/** Only this owner deletes, so that the others' totals can be held against their runs. */
export const DELETER = 'dee';

const KINDS = { plain: 5, tools: 5, approval: 3, callback: 2, tree: 1.5 };

const call = (id, json) => ({ id, type: 'function', function: { name: 'look', arguments: json } });

/** What clients that keep their own history really post. */
const BROKEN = [
  { role: 'assistant', content: null, tool_calls: [call('call_0', '{"job"'), call('call_0', '[]')] },
  { role: 'assistant', content: 'So', tool_calls: [call('no answer!', '{}')] },
  { role: 'assistant', content: ' ' },
  { role: 'tool', tool_call_id: 'call_0', content: '' },
  { role: 'tool', tool_call_id: 'stray', content: 'half a \ud83d' },
  { role: 'user', content: '' },
];

const soon = ({ random }) => sleep(random.spread(1, 3000));

function newThread(world, { owner = world.random.pick([...OWNERS, DELETER]), isStored = false } = {}) {
  const thread = { owner, id: isStored ? `c${world.threads.length}` : undefined, runs: [] };
  world.threads.push(thread);
  return thread;
}

/** Sends a message and sees its run through, while others may watch it or cancel it. */
async function turn(world, message, fields = {}, onAccepted) {
  const { random } = world;
  const { thread, text, kind } = message;
  if (!message.image && !fields.messages && random.chance(0.06)) message.image = imageOf(world);
  const { image, fileId } = message;
  const part = fileId
    ? { type: 'file', file: { file_id: fileId } }
    : { type: 'image_url', image_url: { url: image?.url } };
  const isBroken = !thread.id && random.chance(0.2);
  const earlier = isBroken ? Array.from({ length: random.whole(1, 4) }, () => random.pick(BROKEN)) : [];
  const run = await send(world, message, {
    agent: 'lead',
    tools: ['*', CLIENT_TOOL],
    conversation_id: thread.id,
    messages: [...earlier, { role: 'user', content: image ? [{ type: 'text', text }, part] : text }],
    ...fields,
  });
  if (!run) return undefined;
  world.did(`request: ${kind}`);
  if (thread.id) world.did('turn of a conversation');
  if (image) world.did('with a file');
  if (isBroken) world.did('with a broken history');
  if (fields.if_busy) world.did(`if_busy: ${fields.if_busy}`);
  if (random.chance(0.2)) world.spawn(`a watcher of ${run.id}`, () => soon(world).then(() => watch(world, run)));
  if (random.chance(0.1)) world.spawn(`the cancel of ${run.id}`, () => soon(world).then(() => cancel(world, run)));
  if (random.chance(0.03)) world.spawn(`a stranger to ${run.id}`, () => pry(world, run));
  onAccepted?.(run);
  return finish(world, run);
}

async function pry(world, run) {
  const { code } = await insist(world, (engine) => engine.runs.get(run.id, callerOf('eve')));
  if (code !== 'not_found') world.violate('rights', `a stranger asked for ${run.id}, and got ${code ?? 'it'}`);
}

async function deleteRun(world, run) {
  run.thread.isDeleting = true;
  const work = (engine) => engine.runs.delete(run.id, callerOf(run.thread.owner));
  if (await remove(world, run.id, [run], work)) world.did('delete of a run');
}

const anyMessage = (world, thread) => newMessage(world, thread, world.random.weighted(KINDS));

async function question(world) {
  const thread = newThread(world);
  const message = world.random.chance(0.05) ? newMessage(world, thread, 'handoff') : anyMessage(world, thread);
  const deletes = thread.owner === DELETER && world.random.chance(0.6);
  const deleteSoon = (run) =>
    world.spawn(`the delete of ${run.id}`, () => soon(world).then(() => deleteRun(world, run)));
  await turn(world, message, {}, deletes ? deleteSoon : undefined);
}

/** One turn after another, with branches, second answers and summaries. */
async function conversation(world) {
  const { random } = world;
  const thread = newThread(world, { isStored: true });
  const past = [];
  for (let turns = random.whole(2, 5), follows; turns > 0; turns--) {
    const move =
      past.length > 0 ? random.weighted({ next: 6, branch: 2, regenerate: 1, compact: 0.5, delete: 1 }) : 'next';
    const from = random.pick(past);
    if (move === 'compact') await compact(world, thread);
    if (move === 'delete' && thread.owner === DELETER && !thread.isDeleting)
      await deleteRun(world, world.runs.get(from.data.run_id));
    const regenerates = move === 'regenerate' && from.message.kind !== 'tree';
    const message = regenerates ? newMessage(world, thread, 'plain') : anyMessage(world, thread);
    let fields = {};
    if (regenerates) fields = { parent_message_id: from.data.user_message_id, messages: [] };
    else if (move === 'branch') fields = { parent_message_id: from.data.message_id };
    message.isUnsaid = regenerates;
    message.follows = move === 'branch' ? from.message : follows;
    const ending = await turn(world, message, fields, () => fields.parent_message_id && world.did(move));
    const isAnswered = ending?.data.stop_reason === 'stop' && !regenerates;
    // A request that was in doubt may move the conversation to another branch at any time.
    thread.isUncertain ||= message.wasInDoubt;
    follows = isAnswered && !thread.isUncertain ? message : undefined;
    if (isAnswered) past.push({ message, data: ending.data });
  }
}

async function compact(world, thread) {
  thread.isCompacted = true;
  const { value } = await world.call((engine) => engine.conversations.compact(thread.id, callerOf(thread.owner)));
  if (value) world.did('compaction');
}

/** Several messages to one conversation at about the same time, and perhaps its cancel or its delete. */
async function crowd(world, thread = newThread(world, { isStored: true })) {
  const { random } = world;
  const say = async () => {
    await soon(world);
    const ifBusy = random.weighted({ queue: 4, steer: 4, interrupt: 2, reject: 1 });
    await turn(world, anyMessage(world, thread), { if_busy: ifBusy });
  };
  const talk = Array.from({ length: random.whole(2, 5) }, say);
  await soon(world);
  const caller = callerOf(thread.owner);
  const known = [...thread.runs];
  if (known.length > 0 && thread.owner === DELETER && random.chance(0.7)) {
    thread.isDeleting = true;
    const work = (engine) => engine.conversations.delete(thread.id, caller);
    if (await remove(world, thread.id, known, work)) world.did('delete of a conversation');
  } else if (known.length > 0 && random.chance(0.15)) {
    const outcome = await insist(world, (engine) => engine.conversations.cancel(thread.id, caller));
    if (expect(world, `the cancel of ${thread.id}`, outcome, thread.isDeleting && 'not_found'))
      for (const run of known) run.cancelledAt ??= world.time;
  }
  await Promise.all(talk);
}

/** An upload that is read back, used in a conversation, and perhaps deleted under it. */
async function upload(world) {
  const { random } = world;
  const thread = newThread(world, { isStored: true });
  const caller = callerOf(thread.owner);
  const image = imageOf(world);
  const name = `${thread.id}.png`;
  const uploaded = await world.call((engine) => engine.files.upload(image.bytes, { ...caller, name }));
  if (uploaded.code === 'store_unavailable') thread.refusedUpload = name;
  if (!expect(world, name, uploaded, ...TRANSIENT, world.hasJumped && 'not_found')) return;
  world.did('upload');
  const fileId = uploaded.value.id;
  const read = await insist(world, async (engine) => {
    const pieces = [];
    // Once the bytes have begun, a failure can only cut the connection.
    const content = await engine.files.content(fileId, caller);
    try {
      for await (const piece of content) pieces.push(piece);
    } catch {
      return undefined;
    }
    return Buffer.concat(pieces);
  });
  expect(world, `reading ${name}`, read, world.hasJumped && 'not_found');
  if (read.value && !read.value.equals(image.bytes)) world.violate('silence', `${name} came back with other bytes`);
  const erase = async () => {
    await soon(world);
    thread.losesFile = true;
    const outcome = await insist(world, (engine) => engine.files.delete(fileId, caller));
    if (expect(world, `deleting ${name}`, outcome, (outcome.wasInDoubt || world.hasJumped) && 'not_found'))
      world.did('delete of a file');
  };
  if (random.chance(0.4)) world.spawn(`the delete of ${name}`, erase);
  await turn(world, Object.assign(anyMessage(world, thread), { image, fileId }));
  await turn(world, anyMessage(world, thread));
}

/** An owner who is erased in the middle of their work. */
async function erasure(world) {
  const owner = `gone${world.threads.length}`;
  const threads = [newThread(world, { owner }), newThread(world, { owner, isStored: true })];
  const work = [turn(world, anyMessage(world, threads[0])), crowd(world, threads[1])];
  await soon(world);
  for (const thread of threads) thread.isDeleting = true;
  const known = threads.flatMap(({ runs }) => runs);
  if (await remove(world, owner, known, (engine) => engine.deleteOwner(callerOf(owner))))
    world.did('delete of an owner');
  await Promise.all(work);
}

/** A run that kills every node that drives it, or one that wants all of a node's memory. */
export const menace = (world, kind) => turn(world, newMessage(world, newThread(world, { owner: 'mallory' }), kind));

const STORIES = { question, conversation, crowd, upload, erasure };

export const anyStory = (world) =>
  STORIES[world.random.weighted({ question: 10, conversation: 3, crowd: 3, upload: 1, erasure: 0.4 })](world);
