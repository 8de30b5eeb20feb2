import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { launch } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { folder } from '../helpers/world.js';

const GUIDE = readFileSync(new URL('../../docs/guides/first-agent.md', import.meta.url), 'utf8');

/** The guide's shortened output: its lines come in this order, and `…` stands for anything on a line. */
function patternOf(shown) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const lines = shown
    .trim()
    .split('\n')
    .map((line) => line.split('…').map(literal).join('.*'));
  return new RegExp(lines.join('[^]*?'));
}

test('the first guide does what it says, command by command', { timeout: 180_000 }, async () => {
  const [[, config], ...blocks] = [...GUIDE.matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, ...block]) => block);
  const cwd = folder({ 'stepstream.config.mjs': config });
  let server;
  let output = '';
  let RUN;

  for (const [language, code] of blocks) {
    if (language === 'text') {
      expect(output).toMatch(patternOf(code));
    } else if (code === 'npm start\n') {
      server = await launch(cwd, { env: { LEASE_MS: '1000' } }).listening();
    } else {
      // The reader is told to copy these two from earlier output.
      const PID = code.includes('$PID') ? (await until(() => /"pid":(\d+)/.exec(server.process.output)))[1] : '';
      const script = code
        .replaceAll('localhost:3000', server.url)
        // Three seconds is enough for a reader, but not on every busy machine.
        .replace('sleep 3', 'until grep -q B2 refunds.log; do sleep 0.05; done');
      ({ stdout: output } = await promisify(execFile)('sh', ['-ec', script], {
        cwd,
        env: { PATH: process.env.PATH, RUN, PID },
      }));
      RUN = /"run_id":"(\w+)"/.exec(output)?.[1] ?? RUN;
    }
  }
  expect(output).toBe('refunded A1\nrefunded B2\n');
});
