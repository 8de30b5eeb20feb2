import { fileURLToPath } from 'node:url';
import { stepstream } from '../contestants/stepstream.js';
import { call } from '../harness/client.js';
import { startServer } from '../harness/server-process.js';
import { startProvider } from './provider.js';
import { APPROVAL_SECONDS, COMPACT_AT_TOKENS, summary, turns } from './scenario.js';

const CONFIG = fileURLToPath(new URL('./stepstream.config.mjs', import.meta.url));

/** Plays the person. Gives the requests that the provider billed, and the sum of the runs' own `usage.cost`. */
export async function converse(vendor, pace) {
  const provider = await startProvider(vendor);
  const env = {
    ...stepstream.env,
    ...vendor.env(provider.url),
    DEFAULT_MODEL: vendor.model,
    STEPSTREAM_CONFIG: CONFIG,
  };
  let server;
  let restarts = 0;
  let reported = 0;

  async function approveAfterRestart({ run_id, pending }) {
    await server.stop();
    const DATABASE_URL = `sqlite:${server.sqliteFile}`;
    server = await startServer(stepstream.entry, { env: { ...env, DATABASE_URL } });
    restarts++;
    provider.wait(APPROVAL_SECONDS);
    const answers = pending.map(({ step_id }) => ({ step_id, approve: true }));
    return call(server, 'POST', `/runs/${run_id}/resume`, { answers, stream: false });
  }

  try {
    server = await startServer(stepstream.entry, { env });
    for (const { seconds, question, replies } of turns) {
      provider.wait(seconds * pace.factor);
      let run = await call(server, 'POST', '/chat', {
        agent: 'support',
        conversation_id: 'billed',
        message: question,
        compact_at_tokens: COMPACT_AT_TOKENS,
        stream: false,
      });
      if (run.stop_reason === 'paused') run = await approveAfterRestart(run);
      if (run.content !== replies.at(-1).text) throw new Error(`A turn had the wrong answer: ${run.content}`);
      reported += run.usage.cost;
    }
  } finally {
    await server?.stop();
    provider.stop();
  }

  const { requests, refusals } = provider;
  if (refusals.length > 0) throw new Error(`The provider refused a request: ${refusals[0]}`);
  const summaries = requests.filter(({ reply }) => reply === summary).length;
  if (restarts !== 1 || summaries !== 1) throw new Error(`There were ${restarts} restarts and ${summaries} summaries`);
  return { requests, reported };
}
