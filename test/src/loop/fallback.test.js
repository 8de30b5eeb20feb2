import { expect, test } from 'vitest';
import { textIn, visible } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const NO_RETRIES = { PROVIDER_RETRIES: '0' };

test.each(MODELS.map((name, at) => [name, MODELS[(at + 1) % 3]]))(
  'from %s to %s in mid-answer, keeping finished results',
  async (first, second) => {
    const pay = spyTool('pay');
    const script = [
      { thinking: 'Sealed', calls: [call('pay')] },
      { text: 'Half', end: 'error' },
      { calls: [call('current_time')] },
      { text: 'Whole.' },
    ];
    const { api, model } = await world(script, { tools: [pay.tool], env: NO_RETRIES });
    const run = await api.chat({ model: first, fallback_models: [second] });
    expect([textIn(run.steps), run.model, run.iterations, pay.calls.length]).toEqual(['Whole.', second, 3, 1]);
    expect(visible(run.steps, 'notice')).toMatchObject([
      { code: 'fallback', content: expect.stringContaining(second) },
    ]);
    expect(model.requests.map(({ dialect }) => `${dialect}/m`)).toEqual([first, first, second, second]);
    expect(model.sent(2)).toMatch(/^(?!.*Sealed).*pay got/);
  },
);

test("each model gets its retries, and the run fails with the last one's error", async () => {
  const script = ({ dialect }) =>
    dialect === 'chat' ? { status: 503, headers: { 'retry-after': '0' } } : { status: 401 };
  const { api, model } = await world(script);
  expect((await api.chat({ fallback_models: ['anthropic/m', 'chat/m'] }, 'error')).code).toBe('provider_auth');
  expect(model.requests.map(({ dialect }) => dialect)).toEqual(['chat', 'chat', 'chat', 'anthropic']);
});

test('a provider that keeps failing is passed over, but only while another remains', async () => {
  let down = 'chat';
  const { api, model } = await world(({ dialect }) => (dialect === down ? { status: 500 } : { text: dialect }), {
    env: NO_RETRIES,
  });
  for (let runs = 0; runs < 5; runs++)
    expect((await api.chat({ fallback_models: ['anthropic/m'] })).content).toBe('anthropic');
  expect(model.requests.filter(({ dialect }) => dialect === 'chat')).toHaveLength(3);
  down = 'anthropic';
  expect((await api.chat({ fallback_models: ['anthropic/m'] })).content).toBe('chat');
});
