import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { until, visible } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { MODELS, scriptedModel } from '../helpers/world.js';

const prelude = `
  import { appendFileSync } from 'node:fs';
  const note = (text) => () => appendFileSync('hooks.log', text + ' ');`;
const config = `
  agents: { clerk: { system: 'You serve {{name}}.', fallback_models: [] } },
  models: { '*': { price: { input: 1, output: 1 } } },
  hooks: { onRunStart: note('start'), onRunEnd: note('end'), beforeToolCall: note('screen') }`;

test.each(MODELS)(
  '%s: a fallback, a summary, a correction and the cost all outlast crashes',
  { timeout: 180_000 },
  async (name) => {
    const hang = { text: 'Lost', end: 'hang' };
    const model = await scriptedModel([
      { status: 401 },
      { calls: [call('current_time')], usage: { prompt: 5000, completion: 0 } },
      hang,
      { text: 'SUMMARY' },
      { text: '"wrong"' },
      hang,
      { text: '7' },
    ]);
    const place = installation(model, { prelude, config });
    let api = await place.start();
    const messages = [
      { role: 'user', content: 'OLD' },
      { role: 'assistant', content: 'Yes' },
      { role: 'user', content: 'NEW' },
    ];
    const request = {
      agent: 'clerk',
      context: { name: 'Jo' },
      model: 'chat/first',
      fallback_models: [name],
      compact_at_tokens: 2000,
      response_schema: { type: 'integer' },
    };
    const stream = await api.open({ ...request, messages });
    for (const requests of [3, 6]) {
      await until(() => model.requests.length === requests);
      await (await api.follow(stream.runId)).untilStep(
        (step) => (step.type === 'tool_result' && requests === 3) || step.content === 'Lost',
      );
      await api.process.kill();
      api = await place.start();
    }
    const run = await (await api.follow(stream.runId)).end();
    expect(run).toMatchObject({ output: 7, model: name, usage: { total_tokens: 5045, cost: 0.005045 } });
    expect(visible(run.steps, 'notice').map(({ code }) => code)).toEqual([
      'fallback',
      'recovered',
      'compacted',
      'retry',
      'recovered',
    ]);
    expect(model.sent(-1)).toMatch(/^(?!.*OLD).*You serve Jo.*SUMMARY.*NEW.*must be integer/);
    await expect.poll(() => readFileSync(join(place.path, 'hooks.log'), 'utf8')).toBe('start screen end ');
  },
);
