import { insist } from './client.js';
import { answerIn } from './script.js';
import { DELETER } from './stories.js';

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** The provider's counts add up to each run's, and the runs' to what their owners are charged. */
export async function auditUsage(world, records) {
  const all = [...records.values()];
  for (const { id, steps, model_calls: calls, usage } of all) {
    const children = all.filter(({ parent_run_id }) => parent_run_id === id);
    const parts = sum([...calls, ...children], (each) => each.usage.total_tokens);
    if (parts !== usage.total_tokens)
      world.violate('usage', `${id} counts ${usage.total_tokens} tokens, and its parts ${parts}`);
    const counted = calls.map((call) => call.usage.total_tokens);
    for (const { type, status, content } of steps) {
      const tokens = type === 'text' && status === 'done' && answerIn(world, content)?.tokens;
      if (tokens && !counted.includes(tokens.prompt + tokens.completion) && !calls.some((call) => call.usage.estimated))
        world.violate('usage', `${id} does not count the tokens of ${content}`);
    }
  }
  await auditLedger(world, all);
  // Past days are forgotten.
  if (world.offset > 0) return;
  for (const { owner, tokens } of await world.store.query(
    'SELECT owner, SUM(tokens) AS tokens FROM daily_usage GROUP BY owner',
  )) {
    const name = JSON.parse(owner);
    if (name === DELETER || name.startsWith('gone')) continue;
    const roots = all.filter((record) => record.owner === name && !record.parent_run_id);
    const used = sum(roots, ({ usage }) => usage.total_tokens);
    // With a daily limit, an answer is charged before it is logged. A fault in between leaves it paid for, and not kept.
    const mayBeMore = world.plan.hasQuotas && world.plan.faults.length + world.plan.hasPoison + world.plan.hasHogs > 0;
    if (tokens < used || (tokens > used && !mayBeMore))
      world.violate('usage', `${name} has used ${used} tokens, and is charged ${tokens}`);
  }
}

/** It has each run once, also one that has been deleted since, and each token. */
async function auditLedger(world, records) {
  const query = { from: '2029-12-01', to: '2031-01-01', group_by: 'owner' };
  const { value } = await insist(world, (engine) => engine.admin.usage(query));
  const born = await world.store.query('SELECT owner, COUNT(*) AS runs FROM born GROUP BY owner');
  const booked = sum(value.data, ({ runs }) => runs);
  if (booked !== sum(born, ({ runs }) => runs))
    world.violate('usage', `the ledger has ${booked} of ${sum(born, ({ runs }) => runs)} runs`);
  for (const { owner, runs } of born) {
    const name = JSON.parse(owner);
    if (name.startsWith('gone')) continue;
    const own = records.filter((record) => record.owner === name);
    const kept = {
      runs,
      failed_runs: sum(own, ({ status }) => status === 'failed'),
      cancelled_runs: sum(own, ({ status }) => status === 'cancelled'),
      total_tokens: sum(
        own.flatMap(({ model_calls }) => model_calls),
        ({ usage }) => usage.total_tokens,
      ),
    };
    const row = value.data.find((each) => each.owner === name) ?? {};
    for (const [count, amount] of Object.entries(kept)) {
      const mayBeMore = name === DELETER && count !== 'runs';
      if (!(row[count] === amount || (mayBeMore && row[count] > amount)))
        world.violate('usage', `the ledger has ${row[count]} as the ${count} of ${name}, in place of ${amount}`);
    }
  }
}
