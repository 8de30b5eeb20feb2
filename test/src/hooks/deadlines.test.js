import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { headersFor } from '../../../tools/headers.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const thenable = (then) => ({ then });

const HANGS = {
  'a promise': never,
  'a thenable': () => thenable(() => {}),
  "another realm's promise": () => runInNewContext('new Promise(() => {})'),
};

const CHECKS = {
  beforeToolCall: (beforeToolCall) => ({ hooks: { beforeToolCall } }),
  'an approval rule': (approval) => ({ toolPolicy: { pay: { approval } } }),
};

const cases = Object.keys(CHECKS).flatMap((check) => Object.keys(HANGS).map((hang) => [check, hang]));

test.each(cases)('%s that hangs on %s denies the call in time', async (check, hang) => {
  const clock = testClock();
  const asked = gate();
  const { tool, calls } = spyTool('pay');
  const { api } = await world([{ calls: [call('pay')] }, { text: 'ok' }], {
    tools: [tool],
    ...CHECKS[check](() => {
      asked.open();
      return HANGS[hang]();
    }),
  });
  const stream = await api.open();
  await asked.opened;
  clock.advance(MINUTE);
  expect([resultsIn((await stream.end()).steps)[0].code, calls]).toEqual(['denied', []]);
});

test("a thenable's verdict counts", async () => {
  const { api } = await world([{ calls: [call('current_time')] }, { text: 'ok' }], {
    hooks: { beforeToolCall: () => thenable((resolve) => resolve({ deny: 'Not today' })) },
  });
  expect(resultsIn((await api.chat()).steps)[0].content).toContain('Not today');
});

test.each(Object.keys(HANGS))('a function for headers that hangs on %s is given up', async (hang) => {
  const clock = testClock();
  const headers = headersFor(HANGS[hang], {});
  clock.advance(MINUTE);
  await expect(headers).rejects.toThrow('No answer came within');
});
