import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../helpers/api.js';
import { freePort } from '../helpers/free-port.js';
import { launch } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { folder } from '../helpers/world.js';

async function dev(files) {
  const root = folder(files);
  const port = await freePort();
  const command = launch(join(root, 'app'), { args: ['dev'], env: { PORT: String(port) } });
  const api = new Api(`http://127.0.0.1:${port}`);
  return {
    command,
    api,
    /** As editors do: to another name first. */
    save(name, text) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, `${name}~`), text);
      renameSync(join(root, `${name}~`), join(root, name));
    },
    prints: (pattern) => until(() => pattern.test(command.output)),
    hasTools: (...names) =>
      expect.poll(async () => (await api.get('/tools')).data.map(({ name }) => name)).toEqual(names),
  };
}

test.each([
  ['mjs', '.mjs'],
  ['ts', ''],
])('it restarts for what a .%s config imports, for .env, and after a start that failed', async (type, suffix) => {
  const { command, save, prints, hasTools } = await dev({
    [`app/stepstream.config.${type}`]: `export { default } from './tools${suffix}';`,
    [`app/tools.${type}`]: `import { name } from '../lib/name${suffix}';\nexport default { tools: [{ name, execute() {} }] };`,
    'app/.env': 'BUILTIN_TOOLS=calculator',
  });
  await prints(/cannot be loaded.*starts again when a file changes/s);
  save(`lib/name.${type}`, "export const name = 'first';");
  await hasTools('calculator', 'first');
  save('app/notes.json', '{}');
  save(`lib/name.${type}`, "export const name = 'second';");
  await hasTools('calculator', 'second');
  save('app/.env', 'BUILTIN_TOOLS=current_time');
  await hasTools('current_time', 'second');
  expect(command.output.match(/\S+(?= has changed)/g)).toEqual([`../lib/name.${type}`, `../lib/name.${type}`, '.env']);
  expect(await command.kill('SIGINT')).toBe(0);
});

test('a config is picked up when it is first written, the log is for people, and the server goes with the command', async () => {
  const { command, api, save, prints, hasTools } = await dev({ 'app/.env': 'BUILTIN_TOOLS=' });
  await hasTools();
  save(
    'app/stepstream.config.mjs',
    `export default {
      tools: [{ name: 'note', execute: () => console.log('{"mine": 1}') }],
      hooks: { onRunEnd() { throw new Error('Oops\\x1b[2J'); } },
    };`,
  );
  await hasTools('note');
  await api.chat({ message: 'call note {}' });
  await prints(/^\d\d:\d\d:\d\d info {2}run ended .*status=done .*usage\.total_tokens=\d+/m);
  await prints(/^ {4}Error: Oops \[2J\n +at .*stepstream\.config\.mjs:3/m);
  expect(command.output).toContain('\n{"mine": 1}\n');
  // This waits for the pipes, which the server has too.
  await command.kill('SIGKILL');
  await expect(api.get('/health')).rejects.toThrow();
});
