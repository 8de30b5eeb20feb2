import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { sharedServer } from './server.js';

const demo = sharedServer({ env: { DEFAULT_MODEL: 'demo/echo' } });

const guide = readFileSync(new URL('../../docs/guides/clients.md', import.meta.url), 'utf8');
const programs = [...guide.matchAll(/^```js\n(import .*?from '(.*?)'.*?)^```/gms)]
  .map(([, code, name]) => [name, code])
  // The others are React hooks.
  .filter(([, code]) => code.includes('console.log'));

test.each(programs)("the guide's program for %s gets an answer", async (_, code) => {
  const args = ['--input-type=module', '--eval', code.replace('http://localhost:3000', demo().url)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: import.meta.dirname });
  expect(stdout).toContain('391');
});
