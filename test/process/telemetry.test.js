import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { installation } from '../helpers/process.js';
import { call, gate } from '../helpers/tools.js';
import { scriptedModel, world } from '../helpers/world.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PRIVATE = 'Europe/Lisbon';
const TOOL_THEN_TEXT = [{ calls: [call('current_time', { timezone: PRIVATE }, 'c1')] }, { text: PRIVATE }];
const REJECTED = { status: 400, body: { error: { message: `Cannot take ${PRIVATE}` } } };

describe('the log', () => {
  const runLines = ({ process }) =>
    process.output
      .split('\n')
      .filter((line) => line.includes('"run ended"'))
      .map((line) => JSON.parse(line));

  test('has one line for a run that pauses and ends in another process, and none of its text', async () => {
    const site = installation(await scriptedModel(TOOL_THEN_TEXT));
    const first = await site.start();
    const { run_id } = await first.with({ 'x-request-id': 'req-1' }).chat({ message: PRIVATE, step_mode: true });
    await first.process.kill('SIGTERM');
    const second = await site.start();
    await second.resume(run_id);
    await second.process.kill('SIGTERM');
    expect(runLines(first)).toEqual([]);
    expect(runLines(second)).toMatchObject([
      {
        level: 30,
        request_id: 'req-1',
        run_id,
        owner: 'local',
        model: 'chat/m',
        status: 'done',
        usage: { total_tokens: 30 },
        duration_ms: expect.any(Number),
      },
    ]);
    expect(first.process.output + second.process.output).not.toContain(PRIVATE);
  });

  test('warns of a run that fails, and notes one that is cancelled while paused', async () => {
    const api = await installation(await scriptedModel([REJECTED, TOOL_THEN_TEXT[0]])).start();
    await api.chat({}, 'error');
    await api.cancel((await api.chat({ step_mode: true })).run_id);
    await api.process.kill('SIGTERM');
    expect(runLines(api)).toMatchObject([
      { level: 40, status: 'failed', code: 'provider_rejected' },
      { level: 30, status: 'cancelled' },
    ]);
    expect(api.process.output).not.toContain(PRIVATE);
  });
});

describe('/metrics', () => {
  async function scrape(api) {
    const samples = (await api.get('/metrics')).matchAll(/^(?:stepstream_)?(\w\S*) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  }

  test('counts runs, tokens, tools, failures and refusals', async () => {
    const { api } = await world([...TOOL_THEN_TEXT, { calls: [call('made_up')] }, REJECTED]);
    await api.chat();
    await api.chat({}, 'error');
    await api.post('/chat', '{');
    await api.get('/nowhere');
    expect(await scrape(api)).toMatchObject({
      'runs_total{status="done"}': 1,
      'runs_total{status="failed"}': 1,
      'run_failures_total{code="provider_rejected"}': 1,
      run_duration_seconds_count: 2,
      'first_token_seconds_count{model="chat/m"}': 3,
      'model_call_duration_seconds_count{model="chat/m"}': 4,
      'model_call_failures_total{model="chat/m",code="provider_rejected"}': 1,
      'tokens_total{model="chat/m",type="prompt"}': 30,
      'tokens_total{model="chat/m",type="completion"}': 15,
      'tool_duration_seconds_count{tool="current_time"}': 1,
      'tool_failures_total{tool="other",code="unknown_tool"}': 1,
      'http_refusals_total{code="invalid_json"}': 1,
      'http_refusals_total{code="not_found"}': 1,
    });
  });

  test('follows open streams and active runs up and down', async () => {
    const { opened, open } = gate();
    const { api } = await world([{ text: 'a', hold: opened }]);
    const stream = await api.open();
    const follower = await api.follow(stream.runId);
    expect(await scrape(api)).toMatchObject({ open_streams: 2, active_runs: 1 });
    await follower.hangUp();
    await expect.poll(() => scrape(api)).toMatchObject({ open_streams: 1, active_runs: 1 });
    open();
    await stream.end();
    await expect.poll(() => scrape(api)).toMatchObject({ open_streams: 0, active_runs: 0 });
  });

  test('gives no label to a model that never answered, nor to more than 200 that are not listed', async () => {
    const { api } = await world(({ body }) => (body.model === 'typo' ? REJECTED : { text: 'ok' }));
    await api.chat({ model: 'chat/typo' }, 'error');
    await Promise.all(Array.from({ length: 205 }, (_, n) => api.chat({ model: `chat/m${n}` })));
    await api.chat({ model: 'anthropic/m' });
    const samples = await scrape(api);
    expect(Object.keys(samples).filter((name) => name.startsWith('first_token_seconds_count'))).toHaveLength(202);
    expect(samples).toMatchObject({
      'model_call_duration_seconds_count{model="other"}': 6,
      'model_call_duration_seconds_count{model="anthropic/m"}': 1,
    });
  });

  test('are all in the manual', async () => {
    const { api } = await world();
    const manual = readFileSync(join(ROOT, 'docs/reference/monitoring.md'), 'utf8');
    const names = [...(await api.get('/metrics')).matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
    expect(names).toContain('stepstream_open_streams');
    expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  });
});
