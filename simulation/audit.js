// When all is over: what the store has, against what the clients, the tools and the provider know.

import { isDeepStrictEqual } from 'node:util';
import { TABLES_OF_A_RUN } from '../src/store/migrations.ts';
import { insist } from './client.js';
import { sleep } from './scheduler.js';
import { answerIn, jobIn, messagesIn } from './script.js';
import { REPEATABLE, resultOf } from './tools.js';
import { auditUsage } from './usage.js';

export async function audit(world) {
  const { store } = world;
  const rows = await store.query('SELECT id, owner, parent_run_id AS parent, inbox_count AS posted FROM runs');
  const records = new Map();
  const read = async ({ id, owner }) => {
    const { value, error } = await insist(world, (engine) => engine.runs.get(id, { owner: JSON.parse(owner) }));
    if (value) records.set(id, value);
    else world.violate('bug', `${id} cannot be read: ${error.message}`);
  };
  await Promise.all(rows.map(read));

  await auditLogs(world, rows);
  for (const record of records.values()) auditRun(world, record, records);
  for (const run of world.runs.values()) auditClients(world, run, records.get(run.id));
  await auditMessages(world, records);
  await auditLeftovers(world);
  await auditUsage(world, records);
}

async function auditLogs(world, rows) {
  const { store } = world;
  for (const { run_id, position } of await store.query('SELECT * FROM rewritten'))
    world.violate('writer', `row ${position} of ${run_id} was written over`);
  const logs = new Map(rows.map(({ id }) => [id, []]));
  for (const { run_id, entries } of await store.query('SELECT run_id, entries FROM log ORDER BY run_id, position'))
    logs.get(run_id)?.push(...JSON.parse(entries).map(({ type }) => type));
  for (const { id, posted } of rows) {
    const types = logs.get(id);
    if (types.length === 0 || types.indexOf('run.ended') !== types.length - 1)
      world.violate('ending', `the log of ${id} does not end with its one ending`);
    const read = types.filter((type) => type === 'inbox.read').length;
    if (read !== posted) world.violate('post', `${id} has read ${read} of the ${posted} items in its inbox`);
  }
}

function auditRun(world, record, records) {
  const { id, steps, error, stop_reason: reason } = record;
  const [message] = messagesIn(world, JSON.stringify(record.input));
  world.ended(error ? `failed: ${error.code}` : reason);
  if (record.parent_run_id) world.did('child run');
  const recoveries = steps.filter(({ code }) => code === 'recovered').length;
  if (recoveries > 0) world.did('recovered run');

  const isMenace = message?.kind === 'poison' || message?.kind === 'hog';
  // Faults may well have struck a run six times over.
  const isUnlucky = world.plan.faults.length > 0 && /crashed \d times/.test(error?.message);
  const isOwn = /^(provider_|rate_limited)/.test(error?.code) || (error?.code === 'timeout' && world.hasJumped);
  if (error && !isOwn && !isMenace && !isUnlucky)
    world.violate('neighbours', `${id} failed as ${error.code}: ${error.message}`);
  if (record.parent_run_id && !records.has(record.parent_run_id))
    world.violate('stop', `${id} has outlived its parent`);

  for (const step of steps) {
    if (step.status === 'streaming' || step.status === 'waiting')
      world.violate('stop', `${step.id} of ${id} is left ${step.status}`);
    if (step.type === 'tool_call' && step.status === 'done' && !step.parent_step_id)
      auditCall(world, record, step, records);
  }
  const answer = answerIn(world, record.content);
  if (reason === 'stop' && message && !(answer?.tokens && answer.text === record.content))
    world.violate('silence', `${id} gives "${record.content}" as a whole answer`);
  if (world.plan.hasWebhooks && !record.parent_run_id) {
    const count = world.receiver.endings.get(id)?.size ?? 0;
    if (count !== 1) world.violate(count ? 'ending' : 'post', `${id} had ${count} webhooks for its ending`);
  }
}

const resultFor = ({ steps }, id) => steps.find(({ type, id_ref }) => type === 'tool_result' && id_ref === id);

/** What the model and the caller were told of a call, against what its tool really did. */
function auditCall(world, record, call, records) {
  const results = record.steps.filter(({ type, id_ref }) => type === 'tool_result' && id_ref === call.id);
  const what = `${call.name} (${call.id} of ${record.id})`;
  if (results.length !== 1) return world.violate('stop', `${what} has ${results.length} results`);
  const [{ success, content, code, may_have_run: mayHaveRun }] = results;
  const child = records.get(call.run_id);
  if (child && success && child.content !== content) world.violate('silence', `${what} is not its child's answer`);
  const job = jobIn(world, call.arguments);
  if (!job || job.tool === 'pick') return undefined;
  const starts = job.starts.filter(({ runId }) => runId === record.id);
  if (
    success &&
    !(starts.some(({ hasFinished, callback }) => hasFinished || callback) && content.startsWith(resultOf(job)))
  )
    world.violate('outcome', `${what} succeeded with "${content.slice(0, 50)}", which its tool never said`);
  if (
    starts.length > 0 &&
    !success &&
    !REPEATABLE.has(job.tool) &&
    !mayHaveRun &&
    !content.includes(`failure of ${job.id}`)
  )
    world.violate('outcome', `${what} did run, and its result is: ${content}`);
  // A callback may come just after a stop, a failure or a crash has given the call its result.
  if (starts[0]?.callback === 'accepted' && code === 'timeout' && job.ms < 8000)
    world.violate('post', `${what} timed out, though its callback was accepted`);
  return undefined;
}

function auditClients(world, run, record) {
  const { id } = run;
  if (run.deletedAt !== undefined && record) world.violate('outcome', `${id} was deleted, and is still there`);
  if (!record) return run.thread.isDeleting || world.violate('post', `${id} was accepted, and is not there`);
  const withoutFiles = (steps) => JSON.parse(JSON.stringify(steps.map(({ images, files, ...step }) => step)));
  const stored = withoutFiles(record.steps);
  for (const { steps, ending } of run.views) {
    if (!isDeepStrictEqual(withoutFiles(steps), stored))
      world.violate('writer', `a reader of ${id} has other steps than the store`);
    const { stop_reason, code, token_count } = ending.data;
    if (stop_reason !== record.stop_reason || code !== record.error?.code || token_count !== record.token_count)
      world.violate('ending', `a reader of ${id} had another ending than the store has`);
  }
  for (const [stepId, { job, approve }] of run.replies) {
    const { code, content } = resultFor(record, stepId) ?? {};
    // The rules may have taken the tool away since.
    if (code === 'cancelled' || code === 'not_run') continue;
    const isKept =
      approve === undefined
        ? content === resultOf(job)
        : approve
          ? !/^Nobody approved|^The call was denied/.test(content)
          : code === 'denied';
    if (!isKept) world.violate('post', `the answer to ${job.id} in ${id} was accepted, and its result is: ${content}`);
  }
  return undefined;
}

/** A message that was accepted is there once, and one that was refused is nowhere. */
async function auditMessages(world, records) {
  const places = new Map();
  for (const record of records.values()) {
    const steered = record.steps.filter(({ type }) => type === 'user');
    if (steered.length > 0) world.did('steered run');
    const texts = [
      ...record.input.map(({ content }) => content?.[0]?.text ?? content),
      ...steered.map(({ content }) => content),
    ];
    for (const message of messagesIn(world, texts.join()))
      places.set(message, [...(places.get(message) ?? []), record]);
  }
  const bodies = await world.store.query(`SELECT body FROM messages WHERE body LIKE '{"role":"user"%'`);
  const inConversations = new Set(bodies.flatMap(({ body }) => messagesIn(world, body)));
  for (const { id } of await world.store.query('SELECT id FROM born GROUP BY id HAVING COUNT(*) > 1'))
    world.violate('outcome', `${id} was deleted, and is stored anew`);
  for (const message of world.messages) {
    const { text, verdict, thread, runId } = message;
    const found = places.get(message) ?? [];
    if (verdict === 'refused' && (found.length > 0 || message.wasRead))
      world.violate('outcome', `${text} was refused, and took effect`);
    if (found.length > 1 && message.root === message)
      world.violate('outcome', `${text} was sent once, and is in ${found.length} places`);
    const record = records.get(runId);
    if (verdict !== 'accepted' || !record) continue;
    if (
      message.lackedImage &&
      record.stop_reason === 'stop' &&
      !record.steps.some(({ code }) => code === 'attachment_left_out')
    )
      world.violate('silence', `${runId} went without an image, and has no notice of it`);
    if (message.isUnsaid) continue;
    if (!found.includes(record)) world.violate('post', `${text} was accepted, and is not in ${runId}`);
    if (record.stop_reason === 'stop' && !message.wasRead)
      world.violate('post', `${text} was accepted, and no model has read it`);
    if (thread.id && message.wasRead && !thread.isDeleting && !inConversations.has(message))
      world.violate('post', `${text} is missing from its conversation`);
  }
}

async function auditLeftovers(world) {
  const { store } = world;
  const strays = [
    ...[...TABLES_OF_A_RUN, 'messages', 'file_holds'].map((table) => [table, 'run_id', 'runs']),
    ['messages', 'parent_id', 'messages'],
    ['conversations', 'head', 'messages'],
    ['file_pieces', 'content_id', 'file_contents'],
  ];
  for (const [table, column, owners] of strays) {
    const [row] = await store.query(
      `SELECT ${column} AS id FROM ${table} WHERE ${column} NOT IN (SELECT id FROM ${owners})`,
    );
    const [draft] = row ? await store.query('SELECT 1 FROM trash WHERE id = ?', row.id) : [];
    if (row?.id && !draft) world.violate('silence', `${table} still has a row for ${row.id}, which is gone`);
  }
  for (const { id } of await store.query('SELECT id FROM conversations WHERE active_run_id IS NOT NULL'))
    world.violate('neighbours', `the conversation ${id} is left busy`);
  const names = new Set((await store.query('SELECT name FROM files')).map(({ name }) => JSON.parse(name)));
  for (const { refusedUpload } of world.threads)
    if (names.has(refusedUpload)) world.violate('outcome', `${refusedUpload} was refused, and is stored`);
  // A node that follows a run hears of its ending only at its next poll.
  if (world.nodes.some(({ core }) => core?.memory.used)) await sleep(1500);
  for (const { name, core } of world.nodes)
    if (core?.memory.used)
      world.violate('neighbours', `${name} has nothing to do, and holds ${core.memory.used} bytes`);
}
