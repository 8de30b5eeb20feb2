import { join } from 'node:path';
import { expect, test } from 'vitest';
import { effectsIn } from '../helpers/effects.js';
import { installation } from '../helpers/process.js';
import { until, visible } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

const prelude = (when) => `
  import { appendFileSync, existsSync } from 'node:fs';
  import { stopAtAppend } from '${new URL('../helpers/stop-at-append.js', import.meta.url)}';
  if (!existsSync('effects.log')) stopAtAppend('${when}');
  const execute = (_, { agent: label, idempotencyKey: key }) =>
    appendFileSync('effects.log', JSON.stringify({ label, key }) + '\\n');`;

const config = `
  tools: [{ name: 'book', approval: true, execute }, { name: 'refund', execute }],
  agents: {
    triage: { tools: ['book'], handoffs: ['billing'] },
    billing: { system: 'BILLING', tools: ['refund'], handoffs: ['sales'] },
    sales: { system: 'SALES', tools: [] },
  }`;

function answer({ text }) {
  if (text.includes('SALES')) return { text: 'Done.' };
  return {
    calls: text.includes('BILLING')
      ? [call('handoff__sales'), call('refund')]
      : [call('handoff__billing'), call('book')],
  };
}

const approve = ({ pending: [{ step_id }] }) => ({ answers: [{ step_id, approve: true }] });

test.each(['after', 'before'])('a crash %s any append makes each handoff once', { timeout: 180_000 }, async (when) => {
  const place = installation(await scriptedModel(answer), {
    prelude: prelude(when),
    config,
    env: { LEASE_MS: '2000' },
  });
  const doomed = await place.start();
  const crashed = [];
  for (let getsThrough = false; !getsThrough; ) {
    let stream = await doomed.open({ agent: 'triage' });
    const { runId } = stream;
    const hasStopped = () => doomed.process.output.includes(`stopped ${runId}`);
    for (;;) {
      await until(() => hasStopped() || stream.events.at(-1)?.event === 'done');
      if (hasStopped() || !stream.events.at(-1).data.pending) break;
      stream = await doomed.stream(`/runs/${runId}/resume`, approve(stream.events.at(-1).data));
    }
    if (hasStopped()) crashed.push(runId);
    else getsThrough = true;
  }
  await doomed.process.kill();
  // However rows are joined, the run waits for four: its pause, one before each tool, and its end.
  expect(crashed.length).toBeGreaterThanOrEqual(4);

  const api = await place.start();
  for (const id of crashed) {
    let run = await (await api.follow(id)).end();
    while (run.pending) run = await api.resume(id, approve(run));
    const { steps } = await api.get(`/runs/${id}`);
    const effects = effectsIn(join(place.path, 'effects.log')).filter(({ key }) => key.startsWith(id));
    expect(run).toMatchObject({ agent: 'sales', content: 'Done.' });
    expect(visible(steps, 'notice').filter(({ code }) => code === 'handed_off')).toHaveLength(2);
    expect(visible(steps, 'tool_result')).toHaveLength(4);
    expect(['triage,billing', 'triage', 'billing']).toContain(effects.map(({ label }) => label).join());
  }
});
