import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { installation, launch } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { listen } from '../helpers/web-server.js';
import { folder, scriptedModel } from '../helpers/world.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PRIVATE = 'Europe/Lisbon';
const TOOL_THEN_TEXT = [{ calls: [call('current_time', { timezone: PRIVATE }, 'c1')] }, { text: PRIVATE }];
const REJECTED = { status: 400, body: { error: { message: `Cannot take ${PRIVATE}` } } };

describe('traces', () => {
  const [TRACE, PARENT] = ['4bf92f3577b34da6a3ce929d0e0e4736', '00f067aa0ba902b7'];
  const flat = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

  /** Its `env` has a batch delay so long that only a shutdown sends anything. */
  async function collector(status = 200) {
    const requests = [];
    const server = await listen(async (request, response) => {
      requests.push({ url: request.url, headers: request.headers, body: Buffer.concat(await request.toArray()) });
      response.writeHead(status).end();
    });
    return {
      requests,
      env: {
        OTEL_EXPORTER_OTLP_ENDPOINT: server.url,
        OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
        OTEL_BSP_SCHEDULE_DELAY: '600000',
      },
      spans: () =>
        requests
          .flatMap(({ body }) => JSON.parse(body).resourceSpans)
          .flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans))
          .map((span) => ({ ...span, attributes: flat(span.attributes) })),
    };
  }

  test.each([
    ['under the traceparent', { traceparent: `00-${TRACE}-${PARENT}-01` }, TRACE, PARENT],
    ['of its own', {}, expect.any(String), undefined],
    ['of its own, for a void traceparent', { traceparent: `00-${'0'.repeat(32)}-${PARENT}-01` }, expect.any(String)],
  ])('a run over two processes is one tree %s', async (_, headers, traceId, parentId) => {
    const { env, spans, requests } = await collector();
    const site = installation(await scriptedModel(TOOL_THEN_TEXT), { env, config: 'agents: { clock: {} }' });
    const first = await site.start();
    const { run_id } = await first.with(headers).chat({ message: PRIVATE, agent: 'clock', step_mode: true });
    expect(await first.process.kill('SIGTERM')).toBe(0);
    const second = await site.start();
    await second.resume(run_id);
    await second.process.kill('SIGTERM');

    const root = spans().at(-1);
    const child = { traceId: root.traceId, parentSpanId: root.spanId };
    const chat = { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'chat', 'gen_ai.usage.input_tokens': 10 };
    expect(spans()).toMatchObject([
      { ...child, name: 'chat m', kind: 3, attributes: chat },
      { ...child, name: 'execute_tool current_time', attributes: { 'gen_ai.tool.call.id': 'c1' } },
      { ...child, name: 'chat m' },
      {
        traceId,
        name: 'invoke_agent clock',
        attributes: { 'stepstream.run.id': run_id, 'gen_ai.usage.output_tokens': 10 },
      },
    ]);
    expect(root.parentSpanId).toBe(parentId);
    expect(new Set(spans().map(({ spanId }) => spanId)).size).toBe(4);
    expect(requests.map(({ body }) => body).join()).not.toContain(PRIVATE);
  });

  test("a model call's span has a provider's request id only if the provider gave one", async () => {
    const { env, spans } = await collector();
    const turns = [{ ...TOOL_THEN_TEXT[0], headers: { 'x-request-id': 'theirs' } }, { text: 'ok' }];
    const server = await installation(await scriptedModel(turns), { env }).start();
    await server.chat();
    await server.process.kill('SIGTERM');
    const calls = spans().filter(({ name }) => name === 'chat m');
    expect(calls.map(({ attributes }) => attributes['stepstream.provider_request.id'])).toEqual(['theirs', undefined]);
  });

  test("a child run's span is under its parent's", async () => {
    const { env, spans } = await collector();
    const model = await scriptedModel(
      byAgent({ a: [{ calls: [delegating('b')] }], b: [{ calls: [delegating('c')] }] }),
    );
    const agents = named({ a: { delegates: ['b'] }, b: { delegates: ['c'] }, c: {} });
    const api = await installation(model, { env, config: `agents: ${JSON.stringify(agents)}` }).start();
    await api.chat({ agent: 'a' });
    await api.process.kill('SIGTERM');

    const [c, b, a] = spans().filter(({ name }) => name.startsWith('invoke_agent'));
    expect([c.parentSpanId, b.parentSpanId, a.parentSpanId]).toEqual([b.spanId, a.spanId, undefined]);
    expect(new Set(spans().map(({ traceId }) => traceId)).size).toBe(1);
  });

  test('a failure has its code and not its words, and a request that is not sampled has no spans', async () => {
    const { env, spans, requests } = await collector();
    const api = await installation(await scriptedModel([REJECTED]), { env }).start();
    await api.chat({}, 'error');
    await api.with({ traceparent: `00-${TRACE}-${PARENT}-00` }).chat({}, 'error');
    await api.process.kill('SIGTERM');
    const failed = { status: { code: 2 }, attributes: { 'error.type': 'provider_rejected' } };
    expect(spans()).toMatchObject([failed, { ...failed, name: 'invoke_agent' }]);
    expect(String(requests[0].body)).not.toContain(PRIVATE);
  });

  test('protobuf is the default, headers and the service name are heeded, and a refused batch is logged', async () => {
    const { env, requests } = await collector(401);
    const api = await installation(await scriptedModel(), { env }).start({
      env: {
        OTEL_EXPORTER_OTLP_PROTOCOL: '',
        OTEL_EXPORTER_OTLP_HEADERS: 'x-team=blue',
        OTEL_SERVICE_NAME: 'help-desk',
      },
    });
    await api.chat();
    expect(await api.process.kill('SIGTERM')).toBe(0);
    expect(requests).toMatchObject([
      { url: '/v1/traces', headers: { 'content-type': 'application/x-protobuf', 'x-team': 'blue' } },
    ]);
    expect(String(requests[0].body)).toMatch(/help-desk.*invoke_agent/s);
    expect(api.process.output).toContain('spans were not exported');
  });

  test.each([
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'grpc', 1],
    ['OTEL_EXPORTER_OTLP_ENDPOINT', 'no address', 0],
    ['OTEL_TRACES_EXPORTER', 'console', 1],
  ])('%s=%s is warned of, and the server runs', async (name, value, batches) => {
    const { env, requests } = await collector();
    const api = await installation(await scriptedModel(), { env: { ...env, [name]: value } }).start();
    await api.chat();
    await api.process.kill('SIGTERM');
    expect(api.process.output).toMatch(new RegExp(`"level":40.*${name}`));
    expect(requests).toHaveLength(batches);
  });

  test("a model call has the conventions' name for its vendor, its server and its finish", async () => {
    const [{ env, spans }, model] = [await collector(), await scriptedModel()];
    const api = await installation(model, { env: { ...env, MISTRAL_BASE_URL: `${model.url}/v1` } }).start();
    await api.chat({ model: 'mistral/m' });
    await api.process.kill('SIGTERM');
    expect(spans()[0].attributes).toMatchObject({
      'gen_ai.provider.name': 'mistral_ai',
      'gen_ai.request.stream': true,
      'gen_ai.response.finish_reasons': { values: [{ stringValue: 'stop' }] },
      'server.address': '127.0.0.1',
      'server.port': Number(new URL(model.url).port),
    });
  });

  test('without the SDK the server runs, and says what to install if traces are asked for', async () => {
    const path = folder({
      'package.json': '{"type": "module"}',
      'start.js': "process.argv.length = 2; await import('./dist/app/cli.js');",
      'node_modules/.keep': '',
    });
    cpSync(join(ROOT, 'dist'), join(path, 'dist'), { recursive: true });
    for (const name of readdirSync(join(ROOT, 'node_modules')).filter((name) => !/^(@opentelemetry|\.)/.test(name)))
      symlinkSync(join(ROOT, 'node_modules', name), join(path, 'node_modules', name), 'junction');
    const { env } = await collector();
    const start = (env) => launch(path, { env: { DATABASE_URL: 'sqlite::memory:', ...env }, nodeArgs: ['start.js'] });

    for (const off of [{}, { ...env, OTEL_SDK_DISABLED: 'true' }, { ...env, OTEL_TRACES_EXPORTER: 'none' }]) {
      const api = await start(off).listening();
      await api.chat();
      await until(() => api.process.output.includes('run ended'));
    }
    const refused = start(env);
    expect(await refused.exited).toBe(1);
    expect(refused.output).toContain('npm install @opentelemetry/sdk-trace-base@2');
  });
});
