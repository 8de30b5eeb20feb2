import { join } from 'node:path';
import { expect, test } from 'vitest';
import { effectsIn } from '../helpers/effects.js';
import { installation } from '../helpers/process.js';
import { resultsIn, until } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

// Each part of a tool's work is an effect: before its first question, between the two, and after the second.
const prelude = (when) => `
  import { appendFileSync, existsSync } from 'node:fs';
  import { Suspension } from '${new URL('../../dist/src/tools/question.js', import.meta.url)}';
  import { stopAtAppend } from '${new URL('../helpers/stop-at-append.js', import.meta.url)}';
  if (!existsSync('effects.log')) stopAtAppend('${when}');
  const question = { kind: 'input', message: 'Sure?', schema: { type: 'object' } };
  async function execute(_, { resumed, ask, idempotencyKey: key }) {
    const effect = (label) => appendFileSync('effects.log', JSON.stringify({ label, key }) + '\\n');
    effect(resumed ? 'second' : 'first');
    if (!resumed) throw new Suspension(question);
    await ask(question);
    effect('third');
  }`;

const answerTo = ({ pending: [{ step_id, kind, question }] }) => ({
  answers: [kind === 'approval' ? { step_id, approve: true } : { step_id, question, result: {} }],
});

test.each(['after', 'before'])(
  'a crash %s any append repeats no part of a tool that asks',
  { timeout: 180_000 },
  async (when) => {
    const model = await scriptedModel(({ body }) =>
      body.messages.at(-1).role === 'tool' ? { text: 'Done.' } : { calls: [call('book')] },
    );
    const place = installation(model, {
      prelude: prelude(when),
      config: `tools: [{ name: 'book', parameters: { type: 'object' }, approval: true, execute }]`,
      env: { LEASE_MS: '2000' },
    });
    const doomed = await place.start();
    const crashed = [];
    for (let getsThrough = false; !getsThrough; ) {
      let stream = await doomed.open();
      const { runId } = stream;
      const hasStopped = () => doomed.process.output.includes(`stopped ${runId}`);
      for (;;) {
        await until(() => hasStopped() || stream.events.at(-1)?.event === 'done');
        if (hasStopped() || !stream.events.at(-1).data.pending) break;
        stream = await doomed.stream(`/runs/${runId}/resume`, answerTo(stream.events.at(-1).data));
      }
      if (hasStopped()) crashed.push(runId);
      else getsThrough = true;
    }
    await doomed.process.kill();

    const api = await place.start();
    const seen = new Set();
    for (const id of crashed) {
      let run = await (await api.follow(id)).end();
      while (run.pending) run = await api.resume(id, answerTo(run));
      const results = resultsIn((await api.get(`/runs/${id}`)).steps);
      const effects = effectsIn(join(place.path, 'effects.log')).filter(({ key }) => key.startsWith(id));
      expect([run.content, results.length]).toEqual(['Done.', 1]);
      seen.add(`${results[0].code ?? 'success'}: ${effects.map(({ label }) => label)}`);
    }
    const unknown = ['', 'first', 'first,second', 'first,second,third'].map((effects) => `outcome_unknown: ${effects}`);
    expect([...unknown, 'success: first,second,third']).toEqual(expect.arrayContaining([...seen]));
    expect([...seen]).toEqual(expect.arrayContaining(['success: first,second,third', unknown[2]]));
  },
);
