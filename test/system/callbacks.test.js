import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { callBack } from '../helpers/callbacks.js';
import { installation } from '../helpers/process.js';
import { startReceiver } from '../helpers/receiver.js';
import { resultsIn, until } from '../helpers/stream.js';
import { call, never } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

// The tool's request has gone out, with the token, and in the first process no response ever comes.
const prelude = `
  import { appendFileSync, existsSync } from 'node:fs';
  const isFirst = !existsSync('requests.log');
  async function execute(_, { callbackToken, defer, progress }) {
    appendFileSync('requests.log', callbackToken + '\\n');
    progress('Sent');
    return isFirst ? new Promise(() => {}) : defer();
  }`;

test.each([
  { repeatable: false, comes: 'before', requests: 1 },
  { repeatable: false, comes: 'after', requests: 1 },
  { repeatable: true, comes: 'before', requests: 1 },
  { repeatable: true, comes: 'after', requests: 2 },
])(
  'a callback $comes a crash between the request and defer is the result (repeatable: $repeatable)',
  async ({ repeatable, comes, requests }) => {
    const model = await scriptedModel([{ calls: [call('render')] }, { text: 'Done.' }]);
    const place = installation(model, {
      prelude,
      config: `tools: [{ name: 'render', repeatable: ${repeatable}, execute }]`,
    });
    const tokens = () => readFileSync(join(place.path, 'requests.log'), 'utf8').trim().split('\n');
    const doomed = await place.start();
    const stream = await doomed.open();
    await stream.untilStep(({ progress }) => progress);
    const [token] = tokens();
    if (comes === 'before') expect((await callBack(doomed, token)).status).toBe(200);
    await doomed.process.kill();

    const api = await place.start();
    if (comes === 'after') {
      expect((await (await api.follow(stream.runId)).end()).pending).toMatchObject([{ kind: 'callback' }]);
      expect((await callBack(api, token)).status).toBe(200);
    }
    const { steps } = await (await api.follow(stream.runId)).end();
    expect(resultsIn(steps)).toMatchObject([{ success: true, content: 'Rendered' }]);
    expect(tokens()).toEqual(Array(requests).fill(token));
    expect(doomed.process.output + api.process.output).not.toContain(token);
  },
);

test('a webhook that was on its way at a crash is sent again, and its failures are logged without the address', async () => {
  const receiver = await startReceiver((at) => (at === 0 ? never() : [204, 500, 410][at]));
  const webhook = { ...receiver.config, url: `${receiver.config.url}/hush` };
  const place = installation(await scriptedModel([{ text: 'Hi' }]), {
    config: `webhooks: [${JSON.stringify(webhook)}]`,
  });
  const doomed = await place.start();
  const { run_id } = (await doomed.post('/chat', { message: 'Hi', background: true })).body;
  await receiver.until(1);
  await doomed.process.kill();

  const { process } = await place.start();
  await until(() => process.output.includes('webhook given up'));
  expect(await receiver.events(3)).toMatchObject(Array(3).fill({ type: 'run.ended', data: { run_id } }));
  const ids = new Set(receiver.requests.map(({ headers }) => headers['webhook-id']));
  const common = { run_id, webhook_id: [...ids].join() };
  expect(process.output.match(/^.*"webhook_id".*$/gm).map((line) => JSON.parse(line))).toMatchObject([
    {
      ...common,
      msg: 'webhook failed',
      attempts: 2,
      reason: 'The receiver answered 500.',
      retry_at: expect.any(String),
    },
    { ...common, msg: 'webhook given up', attempts: 3, reason: 'The receiver answered 410.' },
  ]);
  expect(process.output).not.toContain('hush');
});
