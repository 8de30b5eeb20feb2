import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { node, pathOf } from '../helpers/mcp/index.js';
import { installation, launch } from '../helpers/process.js';
import { resultsIn } from '../helpers/stream.js';
import { folder, scriptedModel } from '../helpers/world.js';

test('with no key, the demo drives real tools and says how to get a model', async () => {
  const api = await launch(folder()).listening();
  const run = await api.chat({ message: 'What is 17 * 23, and what time is it?' });
  expect(resultsIn(run.steps)).toMatchObject([
    { name: 'calculator', content: '391' },
    { name: 'current_time', success: true },
  ]);
  expect(api.process.output).toMatch(/no model.*OPENAI_API_KEY/s);
  expect((await api.post('/chat', { message: 'Hi', model: 'openai/gpt' })).body.error.code).toBe('unknown_model');
  expect(await api.process.kill('SIGTERM')).toBe(0);
});

test.each([
  [{ PORT: 'eighty' }, {}, /PORT: must be a whole number.*"eighty"/],
  [{ CORS_ORIGINS: 'app.example' }, {}, /CORS_ORIGINS.*not an origin/],
  [{ BUILTIN_TOOLS: 'calculater' }, {}, /BUILTIN_TOOLS.*"calculator"/],
  [{ DEFAULT_MODEL: 'openai/gpt' }, {}, /DEFAULT_MODEL.*key/],
  [
    { DATABASE_URL: 'sqlite:notes.txt' },
    { 'notes.txt': 'Not a database, but long enough.' },
    /DATABASE_URL.*not a database/,
  ],
  [{ STEPSTREAM_CONFIG: 'gone.mjs' }, {}, /STEPSTREAM_CONFIG.*gone\.mjs/],
  [{}, { 'stepstream.config.json': '{\n  "tools": [}' }, /stepstream\.config\.json:2:13: /],
  [{}, { 'stepstream.config.json': '"mcpServers": {}' }, /outer braces are missing/],
  [{}, { 'stepstream.config.json': '{"toolPolicy": {}, "toolPolicy": {}}' }, /json:1:20: "toolPolicy" is given twice/],
  [
    {},
    { '.env': 'A="two\nlines" # it\'s fine\n\n# B="\nset OPENAI_API_KEY=abc' },
    /\.env:5: write each setting as NAME=value/,
  ],
  [{}, { '.env': 'OPENAI_API_KEY=ab#cd' }, /\.env:1: .*needs quotes/],
  [{}, { '.env': 'OPENAI_API_KEY=“abc”' }, /\.env:1: .*straight quotes/],
  [{}, { 'stepstream.config.json': '{"tool": []}' }, /stepstream\.config\.json: Unknown field "tool".*"tools"/],
  [
    {},
    { 'stepstream.config.mjs': 'export default { tools: [{ name: "a" }] }' },
    /tools\[0\]\.execute: expected a function/,
  ],
  [
    {},
    { 'stepstream.config.mjs': 'export default { tools: [{ name: "a", parameters: { type: "obj" }, execute() {} }] }' },
    /tool "a"/,
  ],
])('a wrong setting stops start-up with its name: %o %o', async (env, files, message) => {
  const launched = launch(folder(files), { env });
  expect(await launched.exited).toBe(1);
  expect(launched.output).toMatch(message);
  expect(launched.output).not.toMatch(/\n\s+at /);
});

test.each(['js', 'ts'])('a .%s config and a .env saved on Windows load', async (extension) => {
  const files = {
    '.env': Buffer.from(
      '\ufeff# Mine\r\nexport BUILTIN_TOOLS = "calculator" # just one\r\nOPENAI_API_KEY=\r\n',
      'utf16le',
    ),
    [`stepstream.config.${extension}`]: `\ufeffconst name${extension === 'ts' ? ': string' : ''} = 'mine';\r\nexport default { tools: [{ name, execute: () => 1 }] };`,
  };
  const api = await launch(folder(files)).listening();
  expect((await api.get('/tools')).data.map(({ name }) => name)).toEqual(['calculator', 'mine']);
});

test('a finished run is still there after a restart, and a key is in no event or log line', async () => {
  const model = await scriptedModel([]);
  const key = model.providers.chat.apiKey;
  model.script = [{ text: 'Kept.' }, { status: 401, body: { error: { message: `Bad key ${key}` } } }];
  const place = installation(model, { env: { LOG_LEVEL: 'debug' } });
  const first = await place.start();
  const run = await first.chat();
  expect(JSON.stringify(await first.chat({}, 'error')) + first.process.output).not.toContain(key);
  await first.process.kill();
  expect(await (await place.start()).get(`/runs/${run.run_id}`)).toMatchObject({
    status: 'done',
    steps: run.steps,
    usage: run.usage,
  });
});

test('stepstream check says what works and what does not', async () => {
  const config =
    '\ufeff{\r\n// Mine\r\n"mcpServers": {"broken": {"command": "no-such-program"},}, "toolPolicy": {"calculater": {}},}';
  const failing = launch(folder({ 'stepstream.config.json': config }), { args: ['check'] });
  expect(await failing.exited).toBe(1);
  expect(failing.output).toMatch(
    /ok +tools: calculator, current_time\nFAILED +broken: .*no-such-program.*\nFAILED +toolPolicy: "calculater"/,
  );
  expect(await launch(folder(), { args: ['check'] }).exited).toBe(0);
});

test.each([
  ['mjs', 'throws', { 'lib.mjs': '\nexport const tools = null.all;' }, /null.*\n +at lib\.mjs:2\n/],
  ['mjs', 'has bad syntax', { 'lib.mjs': '\n\nexport const tools = [,;' }, /token.*\n +at lib\.mjs:3\n/],
  ['mjs', 'lacks the export', { 'lib.mjs': '' }, /export named 'tools'\n +at stepstream\.config\.mjs:1\n/],
  ['ts', 'throws', { 'lib.ts': 'type A = 1;\n\nexport const tools: A = JSON.parse("{");' }, /JSON.*\n +at lib\.ts:3\n/],
  ['ts', 'has bad syntax', { 'lib.ts': '\n\nexport const tools = [,;' }, /lib\.ts:3/],
])('a .%s config whose import %s is refused with the place', async (extension, _, files, message) => {
  const config = `import { tools } from './lib.${extension}';\nexport default { tools };`;
  const launched = launch(folder({ [`stepstream.config.${extension}`]: config, ...files }));
  expect(await launched.exited).toBe(1);
  expect(launched.output).toMatch(message);
  expect(launched.output).not.toMatch(/node:internal|jiti/);
});

test('names in the config that match nothing are warned of, and the server starts', async () => {
  const config = `export default {
    tools: [{ name: 'orders.refund', parameters: { properties: { customer: {} } }, execute() {} }],
    mcpServers: { down: { command: 'no-such-program' } },
    toolPolicy: { 'order.refund': { approval: true }, 'orders.*': { bind: { custmer: 'owner' } }, 'down.*': {}, '*': {} },
    agents: { support: { providerOptions: { antropic: {}, openai: {} } } },
    roles: { staff: { tools: ['ordrs.*', 'down.x'], agents: ['suport', '*'], models: ['*', 'open*', 'demo/echo'] } },
    models: { 'opnai/*': {}, '*/small': {} },
  };`;
  const { process: server } = await launch(folder({ 'stepstream.config.mjs': config })).listening();
  await server.kill('SIGTERM');
  const warnings = server.output.match(/^\{.*matches no.*/gm).map((line) => JSON.parse(line).msg);
  expect(warnings).toEqual([
    'toolPolicy: "order.refund" matches no tool. The nearest is "orders.refund".',
    'toolPolicy.orders.*.bind: "custmer" matches no argument. The nearest is "customer".',
    'models: "opnai" matches no provider. The nearest is "openai".',
    'agents.support.providerOptions: "antropic" matches no provider. The nearest is "anthropic".',
    'roles.staff.tools: "ordrs.*" matches no tool. The nearest is "orders.refund".',
    'roles.staff.agents: "suport" matches no agent. The nearest is "support".',
  ]);
});

test("a pattern for a source's tools is judged once that source has connected", async () => {
  const config = { mcpServers: { late: node('late.mjs') }, toolPolicy: { 'late.crsh': {}, 'late.pid': {} } };
  const path = folder({ 'stepstream.config.json': JSON.stringify(config) });
  const { process: server } = await launch(path).listening();
  expect(server.output).not.toContain('matches no');
  writeFileSync(join(path, 'late.mjs'), `import '${pathToFileURL(pathOf('stdio-server.js'))}';`);
  await expect
    .poll(() => server.output.match(/toolPolicy.*/g))
    .toEqual([expect.stringMatching(/late\.crsh.*matches no tool.*late\.crash/)]);
  await server.kill('SIGTERM');
});
