import { isDeepStrictEqual } from 'node:util';
import { callsOf, wordsOf } from './workload.js';

const shown = (steps, type) => steps.filter((step) => step?.type === type && step.status !== 'discarded');
export const sum = (items, count) => items.reduce((total, item) => total + count(item), 0);
const nameOf = (run) => run.input.at(-1).content;

/**
 * What went wrong, by check. Each client has `stored`: its run, as read afresh once the faults were over, with its
 * `children` read likewise. `rows` are the runs that the database has.
 */
export function check(clients, { effects, callbacks, rows, charged, webhooks, nodes }) {
  const starts = new Map();
  for (const { label } of effects) starts.set(label, (starts.get(label) ?? 0) + 1);
  const each = (find) =>
    clients.flatMap((client) => {
      const found = find(client);
      return found ? `${client.plan.name}: ${found}` : [];
    });
  const eachKept = (find) => each((client) => !whyLost(client) && find(client));
  const roots = clients.flatMap(({ stored }) => (stored?.steps ? stored : []));
  const runs = roots.flatMap(withDescendants);
  const known = new Set([...clients.map(({ runId }) => runId), ...runs.map(({ id }) => id)]);
  const strangers = rows.filter(({ id }) => !known.has(id));
  return {
    'runs lost': each(whyLost),
    'clients with wrong steps': eachKept((client) => whyUnlikeStore(client) || whyWrong(client, starts, callbacks)),
    'unrepeatable tools run twice': [...starts]
      .filter(([label, count]) => count > 1 && !label.endsWith(' look'))
      .map(([label, count]) => `${label}: started ${count} times`),
    'runs started twice': strangers.filter(({ parent }) => !parent).map(({ id }) => `no client knows ${id}`),
    'runs without exactly one ending': rows
      .filter(({ status, endings }) => endings !== 1 || !['done', 'cancelled', 'failed'].includes(status))
      .map(({ id, status, endings }) => `${id} is ${status}, with ${endings}`),
    orphans: [
      ...strangers.filter(({ parent }) => parent).map(({ id }) => `no call has started ${id}`),
      ...runs.flatMap((run) => orphansOf(run, rows)),
    ],
    'usage that does not add up': [...runs.flatMap(miscountOf), ...mischargesOf(roots, charged)],
    'webhooks missing or wrong': [...eachKept((client) => whyUntold(client, webhooks)), ...untrustworthy(webhooks)],
    'nodes that exited badly': nodes.flatMap(({ badExits }) => badExits),
  };
}

const withDescendants = (run) => [run, ...run.children.flatMap(withDescendants)];

function whyLost({ plan, ending, stored, trouble }) {
  if (!ending || ending.stop_reason === 'paused') return `never ended (${trouble ?? 'out of time'})`;
  const isCancelled = plan.cancelAfterMs !== undefined && ending.stop_reason === 'cancelled';
  if (ending.stop_reason !== 'stop' && !isCancelled)
    return `ended with ${ending.stop_reason ?? ending.code}: ${ending.content}`;
  return (
    stored?.status !== (isCancelled ? 'cancelled' : 'done') && `the store has it as ${stored?.status ?? 'missing'}`
  );
}

function whyUnlikeStore({ steps, stored, garbled }) {
  if (garbled.length > 0) return `garbled deltas: ${JSON.stringify(garbled[0])}`;
  const at = stored.steps.findIndex((step, index) => !isDeepStrictEqual(step, steps[index]));
  if (at >= 0) return `has ${JSON.stringify(steps[at])} for ${JSON.stringify(stored.steps[at])}`;
  return steps.length > stored.steps.length && 'has steps that the store lacks';
}

/** Every run of a tree must be what the script says, so that the client and the store cannot be wrong together. */
function whyWrong({ plan, stored }, starts, callbacks) {
  const isTrue = (run, { name, success, code, content }) => {
    const label = `${nameOf(run)} ${name}`;
    if (name.startsWith('agents.')) return run.children.some((child) => content === wordsOf(nameOf(child), 0).join(''));
    if (name === 'gated' && !plan.approve) return code === 'denied' && !starts.has(label);
    if (success) return starts.has(label) && content === `did ${label}`;
    return code === 'outcome_unknown' && name !== 'look' && !(name === 'render' && callbacks.get(label) === 200);
  };
  const whyUnlikeScript = (run) => {
    const name = nameOf(run);
    const text = shown(run.steps, 'text').map(({ content }) => content);
    if (text.join('') !== wordsOf(name, plan.turn).join('')) return `${name} reads ${JSON.stringify(text)}`;
    const relayed = new Set(run.steps.filter((step) => step.parent_step_id).map((step) => step.tool_call_id));
    const results = shown(run.steps, 'tool_result').filter((result) => !relayed.has(result.tool_call_id));
    const namesOf = (calls) => calls.map((call) => call.name.replace('__', '.')).sort();
    if (!isDeepStrictEqual(namesOf(results), namesOf(callsOf(name))))
      return `${name} has results of [${namesOf(results)}]`;
    const untrue = results.find((result) => !isTrue(run, result));
    return untrue && `${untrue.name} of ${name} has the result ${JSON.stringify(untrue.content)}`;
  };
  return stored.status === 'done' && withDescendants(stored).map(whyUnlikeScript).find(Boolean);
}

function orphansOf(run, rows) {
  return run.children.flatMap(({ id, ended_at }) => {
    if (rows.find((row) => row.id === id)?.parent !== run.id) return `${id} has lost its parent, ${nameOf(run)}`;
    return ended_at <= run.ended_at ? [] : `${id} has outlived its parent, ${nameOf(run)}`;
  });
}

function miscountOf(run) {
  const parts = sum([...run.model_calls, ...run.children], ({ usage }) => usage.total_tokens);
  const { total_tokens } = run.usage;
  return total_tokens === parts ? [] : `${nameOf(run)} has ${total_tokens} tokens, its calls and children ${parts}`;
}

function mischargesOf(roots, charged) {
  const used = sum(roots, ({ usage }) => usage.total_tokens);
  return used === charged ? [] : [`the runs have ${used} tokens, and their owners were charged ${charged}`];
}

function whyUntold({ runId, stored, asked }, webhooks) {
  const taken = webhooks.filter(({ isTaken, event }) => isTaken && event?.data.run_id === runId);
  const endings = taken.filter(({ event }) => event.type === 'run.ended');
  const { size } = new Set(endings.map(({ id }) => id));
  if (size !== 1) return `${size} webhooks told of its ending`;
  const { status, usage } = endings[0].event.data;
  if (status !== stored.status || !isDeepStrictEqual(usage, stored.usage)) return `was told as ${endings[0].body}`;
  const told = taken.flatMap(({ event }) => event.data.pending ?? []).map(({ step_id }) => step_id);
  const untold = [...asked].find((stepId) => !told.includes(stepId));
  return untold && `no webhook told that ${untold} waits`;
}

function untrustworthy(webhooks) {
  const bodies = new Map(webhooks.map(({ id, body }) => [id, body]));
  return webhooks.flatMap(({ id, body, event }) => {
    if (!event) return `${id} has a wrong signature`;
    return body === bodies.get(id) ? [] : `${id} came with two bodies`;
  });
}
