import { Writable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Log } from '../../../app/telemetry/logger.ts';
import { redactor } from '../../../src/support/redact.ts';
import { gate } from '../../helpers/tools.js';

/** A log whose reader takes nothing until it is opened. */
function slowLog(secrets = []) {
  const lines = [];
  const { opened, open } = gate();
  const write = (chunk, _, done) =>
    opened.then(() => {
      if (chunk.length > 0) lines.push(JSON.parse(chunk));
      done();
    });
  const output = new Writable({ write });
  return { lines, open, output, log: new Log('info', redactor(secrets, '#'), output) };
}

test('a reader that stalls costs bounded memory, and is told afterwards what it missed', async () => {
  const complaints = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => complaints.mockRestore());
  const { log, lines, output, open } = slowLog();
  for (let n = 0; n < 20; n++) log.logger.info('x'.repeat(2 ** 20));
  expect([output.writableLength < 9 * 2 ** 20, log.droppedLines, complaints.mock.calls.length]).toEqual([true, 12, 1]);
  open();
  await expect.poll(() => lines.length).toBe(9);
  expect(lines.at(-1)).toMatchObject({ msg: 'log lines were dropped', lines: 12 });
});

test('a line stays JSON, whatever a secret looks like', async () => {
  const { log, lines, open } = slowLog(['123456789012', 'nancy-and-sid', 'pass"word']);
  log.logger.info({ count: 123456789012, text: '\nancy-and-sid', inner: JSON.stringify(['pass"word']) }, 'pass"word');
  open();
  await log.close();
  expect(lines).toMatchObject([{ count: 123456789012, text: '\nancy-and-sid', inner: '["#"]', msg: '#' }]);
});
