// Makes the README's pictures, from a scripted model and tools. Needs a build.
import { setTimeout as sleep } from 'node:timers/promises';
import { createServer } from 'stepstream';
import { createClient } from 'stepstream/client';
import { launchChromium } from '../test/helpers/browser.js';
import { startScriptedProvider } from '../test/helpers/scripted-provider.js';

const turn = (delayMs, prompt, completion, rest) => ({ delayMs, gapMs: 60, usage: { prompt, completion }, ...rest });
const call = (name, args) => ({ name, args });
const tool = (name, ms, result, rest) => ({
  name,
  description: name,
  parameters: { type: 'object' },
  execute: () => sleep(ms, result),
  ...rest,
});

const EARLIER = ['What time is it in Tokyo?', 'Summarise the release notes', 'Plan a week in Lisbon'];
const CHARGES = `Order **1042** was charged twice, a second apart:

| Charge | Time | Amount |
|---|---|--:|
| \`ch_81f2\` | 09:14:07 | €84.50 |
| \`ch_81f3\` | 09:14:08 | €84.50 |

I can refund the second one.`;

const model = await startScriptedProvider([
  ...EARLIER.map(() => ({ text: 'Done.' })),
  { thinking: 'I should look the order up.', calls: [call('orders__get', { id: '1042' })] },
  { text: CHARGES, calls: [call('orders__refund', { charge: 'ch_81f3', amount: 84.5 })] },
  turn(500, 1840, 96, {
    calls: [call('orders__get', { id: 'A-1042' }), call('agents__shipping', { task: 'Where is A-1042?' })],
  }),
  turn(350, 620, 31, { calls: [call('parcels__track', { order: 'A-1042' })] }),
  turn(300, 710, 24, { text: ['The carrier ', 'has lost it.'] }),
  { delayMs: 250, status: 503 },
  turn(450, 2210, 58, { calls: [call('orders__refund', { id: 'A-1042', amount: 89 })] }),
  turn(400, 2330, 74, { text: ['Your parcel ', 'was lost, ', 'so I have ', 'refunded it.'] }),
]);
const server = await createServer({
  env: { PORT: '0', DEFAULT_MODEL: 'acme/large', DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' },
  providers: { acme: { api: 'chat', baseUrl: `${model.url}/v1`, apiKey: 'none', models: ['large', 'small'] } },
  tools: [
    tool('orders.get', 600, { total: 89 }),
    tool('parcels.track', 450, { status: 'lost' }),
    tool('orders.refund', 500, { refunded: 89 }, { approval: true }),
  ],
  agents: {
    support: { system: 'Help the customer.', tools: ['orders.*'], delegates: ['shipping'] },
    shipping: { description: 'Finds parcels.', model: 'acme/small', tools: ['parcels.*'] },
  },
});
const baseUrl = await server.listen();
const client = createClient({ baseUrl });
const browser = await launchChromium();

async function pictureChat() {
  for (const [at, message] of EARLIER.entries()) await client.chat({ message, conversation_id: `chat-${at}` }).result();
  const page = await browser.newPage({ viewport: { width: 1200, height: 820 } });
  await page.goto(baseUrl);
  await page.getByPlaceholder('Ask anything').fill('Was order 1042 charged twice? If so, put it right.');
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Approve' }).waitFor();
  await sleep(1000);
  await page.screenshot({ path: 'docs/guides/chat-page.png' });
}

async function pictureTimeline() {
  const run = client.chat({ agent: 'support', message: 'Where is my order A-1042?' });
  const { run_id, pending } = await run.result();
  await sleep(1000);
  await run.resume({ answers: [{ step_id: pending[0].step_id, approve: true }] });

  const page = await browser.newPage({ viewport: { width: 1000, height: 900 } });
  await page.goto(`${baseUrl}/console#run?id=${run_id}`);
  const timeline = page.getByRole('region', { name: 'Timeline' });
  await timeline.getByText('agents.shipping').click();
  await timeline.getByText('parcels.track').waitFor();
  await page.mouse.move(0, 0);
  await timeline.screenshot({ path: 'docs/guides/timeline.png' });
}

try {
  // In this order, since the first call to a provider loads its SDK, which would dwarf the rest of a timeline.
  await pictureChat();
  await pictureTimeline();
} finally {
  await Promise.all([browser.close(), server.close(), model.close()]);
}
