import { isDeepStrictEqual } from 'node:util';
import { TOOLS_OF, wordsOf } from './workload.js';

const shown = (steps, type) => steps.filter((step) => step?.type === type && step.status !== 'discarded');

/** What went wrong, by check. Each client has `stored`: its run, as read afresh once the faults were over. */
export function check(clients, { effects, storedCount, nodes }) {
  const starts = new Map();
  for (const { label } of effects) starts.set(label, (starts.get(label) ?? 0) + 1);
  const each = (find) => clients.flatMap((client) => (find(client) ? `${client.plan.name}: ${find(client)}` : []));
  return {
    'runs lost': each(whyLost),
    'clients with wrong steps': each((client) => !whyLost(client) && whyWrong(client, starts)),
    'unrepeatable tools run twice': [...starts]
      .filter(([label, count]) => count > 1 && !label.endsWith(' look'))
      .map(([label, count]) => `${label}: started ${count} times`),
    'runs started twice': Array(Math.max(0, storedCount - clients.length)).fill('a run that no client knows'),
    'nodes that exited badly': nodes.flatMap(({ badExits }) => badExits),
  };
}

function whyLost({ ending, stored, trouble }) {
  if (!ending) return `never ended (${trouble ?? 'out of time'})`;
  if (ending.stop_reason !== 'stop') return `ended with ${ending.stop_reason ?? ending.code}: ${ending.content}`;
  return stored?.status !== 'done' && `the store has it as ${stored?.status ?? 'missing'}`;
}

/** The steps must be what the store has, and also what the script says, so that the two cannot be wrong together. */
function whyWrong({ plan, steps, stored, garbled }, starts) {
  if (garbled.length > 0) return `garbled deltas: ${JSON.stringify(garbled[0])}`;
  const at = stored.steps.findIndex((step, index) => !isDeepStrictEqual(step, steps[index]));
  if (at >= 0) return `has ${JSON.stringify(steps[at])} for ${JSON.stringify(stored.steps[at])}`;
  if (steps.length > stored.steps.length) return 'has steps that the store lacks';
  const text = shown(steps, 'text').map(({ content }) => content);
  if (text.join('') !== wordsOf(plan.name, plan.turn).join('')) return `reads ${JSON.stringify(text)}`;
  const results = shown(steps, 'tool_result');
  const names = results.map(({ name }) => name).sort();
  if (!isDeepStrictEqual(names, TOOLS_OF[plan.kind])) return `has results of [${names}]`;
  const untrue = results.find((result) => !isTrue(result, plan, starts.get(`${plan.name} ${result.name}`) ?? 0));
  return untrue && `${untrue.name} has the result ${JSON.stringify(untrue.content)}`;
}

function isTrue({ name, success, code }, plan, starts) {
  if (name === 'gated' && !plan.approve) return code === 'denied' && starts === 0;
  return success ? starts > 0 : code === 'outcome_unknown' && name !== 'look';
}
