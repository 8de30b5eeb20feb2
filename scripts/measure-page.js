// How the chat page bears a long conversation and a long answer, in headless Chromium. Needs a build.
import { createServer } from 'stepstream';
import { launchChromium } from '../test/helpers/browser.js';
import { startScriptedProvider } from '../test/helpers/scripted-provider.js';

const TURNS = 100;
const TOKENS = 20_000;
const CHARS_PER_TOKEN = 4;

const PROSE = 'A run is **logged** as it happens, and does not depend on its `connection` or its process. ';
const CODE = 'const total = items.reduce((sum, item) => sum + item.price, 0); // in cents\n';
const SECTION = `## Part\n\n${PROSE.repeat(4)}\n\n- ${PROSE}\n- ${PROSE}\n\n\`\`\`js\n${CODE.repeat(4)}\`\`\`\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n`;
const filled = (piece) => ''.padEnd(TOKENS * CHARS_PER_TOKEN, piece);
const ANSWERS = { mixed: filled(SECTION), code: `\`\`\`js\n${filled(CODE)}`, list: filled(`- ${PROSE}\n`) };

const model = await startScriptedProvider([{ text: SECTION }]);
const server = await createServer({
  env: { PORT: '0', DEFAULT_MODEL: 'chat/m', DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' },
  providers: { chat: { api: 'chat', baseUrl: `${model.url}/v1`, apiKey: 'none', models: ['m'] } },
});
const url = await server.listen();
const browser = await launchChromium();
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ANSWERS)) {
    console.log(name, await measure(name));
  }
} finally {
  await Promise.all([browser.close(), server.close(), model.close()]);
}

async function measure(name) {
  model.script = [{ text: SECTION }];
  for (let turn = 0; turn < TURNS; turn++) {
    const body = JSON.stringify({ conversation_id: name, message: `Question ${turn}`, stream: false });
    await (await fetch(`${url}/chat`, { method: 'POST', body })).text();
  }
  const page = await browser.newPage();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const cpuMs = async () =>
    (await devtools.send('Performance.getMetrics')).metrics.find((each) => each.name === 'TaskDuration').value * 1000;
  const answered = (count) =>
    page.waitForFunction((n) => document.querySelectorAll('.usage').length === n, count, { polling: 500, timeout: 0 });

  await page.goto(`${url}/#c=${name}`);
  await answered(TURNS);
  const openCpuMs = await cpuMs();

  model.script = [{ text: ANSWERS[name].match(new RegExp(`.{1,${CHARS_PER_TOKEN}}`, 'gs')), gapMs: 1 }];
  await page.locator('textarea').fill('Write a lot');
  await page.keyboard.press('Enter');
  const before = await cpuMs();
  await page.evaluate(() => {
    window.times = [];
    const note = (time) => window.times.push(time) && requestAnimationFrame(note);
    requestAnimationFrame(note);
  });
  await answered(TURNS + 1);
  const times = await page.evaluate(() => window.times);
  const spent = (await cpuMs()) - before;
  await page.close();

  const gaps = times.slice(1).map((time, at) => time - times[at]);
  const gap = (share) => gaps.toSorted((a, b) => a - b)[Math.floor((gaps.length - 1) * share)];
  const figures = {
    openCpuMs,
    seconds: (times.at(-1) - times[0]) / 1000,
    cpuMsPerFrame: spent / times.length,
    medianGapMs: gap(0.5),
    p95GapMs: gap(0.95),
  };
  return Object.fromEntries(Object.entries(figures).map(([key, value]) => [key, Number(value.toFixed(1))]));
}
