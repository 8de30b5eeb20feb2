import { expect, test } from 'vitest';
import { installation, launch, runNode } from '../helpers/process.js';
import { resultsIn, until } from '../helpers/stream.js';
import { call, gate } from '../helpers/tools.js';
import { BASE_ENV, scriptedModel } from '../helpers/world.js';

const STRAY_TOOLS = `
  const boom = () => { throw new Error('Oops'); };
  const forEver = () => new Promise(() => {});
  const ways = {
    timer: () => (setTimeout(boom), forEver()),
    rejection: () => (setTimeout(async () => boom()), forEver()),
    listener: () => (createReadStream(process.execPath).once('data', boom), forEver()),
    error_event: () => (createReadStream('Oops'), forEver()),
    after_its_result: () => (setTimeout(boom, 20), 'Fine'),
    on_timeout: (_, { signal }) => (signal.addEventListener('abort', boom), forEver()),
  };
  const tools = Object.entries(ways).map(([name, execute]) => ({ name, execute, timeoutMs: name === 'on_timeout' ? 50 : 60_000 }));`;
const PRELUDE = `import { createReadStream } from 'node:fs'; ${STRAY_TOOLS}`;

test("an error from a tool's timer or listener fails that call alone", async () => {
  const names = ['timer', 'rejection', 'listener', 'error_event', 'after_its_result', 'on_timeout'];
  const model = await scriptedModel([{ calls: names.map((name) => call(name)) }, { text: 'ok' }]);
  const api = await installation(model, { prelude: PRELUDE, config: 'tools', env: { LEASE_MS: '10000' } }).start();
  const results = resultsIn((await api.chat()).steps);
  expect(results.map(({ code }) => code)).toEqual([...Array(4).fill('failed'), undefined, 'timeout']);
  for (const result of results.slice(0, 4))
    expect(result).toMatchObject({ content: expect.stringContaining('Oops'), may_have_run: true });
  for (const name of names) await until(() => api.process.output.includes(`"tool":"${name}","err"`));
  expect((await api.chat()).content).toBe('ok');
});

test("in a program that embeds the engine, the program's own exception still ends it", () => {
  const program = `${PRELUDE}
    import { createEngine } from '${new URL('../../dist/app/index.js', import.meta.url)}';
    let calls = 0;
    const own = { name: 'own', models: ['m'], async call(_, sink) {
      if (calls++ === 0) for (const name of ['timer', 'rejection']) sink.callArguments(sink.openCall(name, name), '{}');
      return { finish: 'stop' };
    } };
    const env = { DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' };
    const engine = await createEngine({ tools, providers: { own }, env });
    for await (const { data } of await engine.chat({ model: 'own/m', message: 'Hi' })) if (data.step?.code) console.log(data.step.code);
    setTimeout(() => { throw new Error('Of the host'); });`;
  const { status, stdout, stderr } = runNode('--input-type=module', '-e', program);
  expect([status, stdout, stderr]).toEqual([1, 'failed\nfailed\n', expect.stringContaining('Error: Of the host')]);
});

test('a crash loop ends the run that causes it, and no other', { timeout: 240_000 }, async () => {
  const over = gate();
  const model = await scriptedModel(({ body: { messages } }) => {
    const [{ content }] = messages;
    // The culprit's model is told that the outcome is unknown, and tries again.
    if (content === 'fatal') return { calls: [call('fatal')] };
    return { text: 'ok', hold: over.opened };
  });
  const config = `tools: [{ name: 'fatal', execute: () => process.kill(process.pid, 'SIGKILL') }]`;
  const env = { ...BASE_ENV, LEASE_MS: '1000' };
  const place = installation(model, { config, env });
  const first = await place.start();
  const bystanders = [await first.open(), await first.open()];
  const culprit = await first.open({ message: 'fatal', max_iterations: 50 });
  await first.process.exited;
  let node;
  let crashes = 0;
  do {
    crashes++;
    node = launch(place.path, { env });
    await until(() => node.child.signalCode || node.output.includes('"status":"failed"'));
  } while (node.child.signalCode && crashes < 10);
  over.open();
  const api = await node.listening();
  expect([crashes, (await (await api.follow(culprit.runId)).end('error')).code]).toEqual([6, 'internal']);
  for (const { runId } of bystanders) expect((await (await api.follow(runId)).end()).content).toBe('ok');
});
