import { expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { scriptedModel } from '../helpers/world.js';

const PRELUDE = `const crash = () => void setTimeout(() => { throw new Error('stray'); });`;

test("a hook's stray timer fails that hook, and an observer's is only logged", async () => {
  const config = `hooks: { onRunEnd: crash }, agents: { guarded: { hooks: { afterModelCall: () => new Promise(crash) } } }`;
  const api = await installation(await scriptedModel(), { prelude: PRELUDE, config }).start();
  expect((await api.chat({ agent: 'guarded' })).stop_reason).toBe('refusal');
  await until(() => /"hook":"afterModelCall".*stray.*"hook":"onRunEnd"[^\n]*stray/s.test(api.process.output));
  expect((await api.chat()).content).toBe('ok');
});
