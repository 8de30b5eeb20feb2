import { handleStrayError } from '../src/support/stray-errors.ts';
import { MAX_TIMER_MS, withinTime } from '../src/support/timers.ts';
import { startRuntime } from './runtime.ts';
import { serverFor } from './server.ts';
import type { Setup } from './setup.ts';

const DEMO_HINT = `demo/echo is no model, only a few rules that drive the real loop. For a real one, put
OPENAI_API_KEY or ANTHROPIC_API_KEY in .env and restart; .env.example lists the other providers.`;

/** What closing may take once the runs have had their time. */
const CLOSING_MS = 15_000;

/** Serves until a signal comes. */
export async function serve(setup: Setup): Promise<void> {
  // Whoever writes there, a full disk or a closed pipe must not end everyone's runs.
  for (const output of [process.stdout, process.stderr]) output.on('error', () => {});
  const runtime = await startRuntime(setup);
  const server = await serverFor(runtime, setup);
  const url = await server.listen().catch(async (error) => {
    await server.close();
    throw error;
  });
  // A promise that a tool forgot to await must not end everyone's runs.
  process.on('unhandledRejection', (error) => {
    if (!handleStrayError(error)) runtime.logger.error({ err: error }, 'unhandled rejection');
  });
  let closing = false;
  const close = () => {
    // Under npm, one Ctrl-C arrives twice.
    if (closing) return;
    closing = true;
    const deadlineMs = Math.min(2 * setup.settings.SHUTDOWN_GRACE_MS + CLOSING_MS, MAX_TIMER_MS);
    withinTime(server.close(), deadlineMs).then(
      () => process.exit(0),
      (error) => {
        runtime.logger.error({ err: error }, 'the server did not close in good order');
        process.exit(1);
      },
    );
  };
  process.on('SIGINT', close).on('SIGTERM', close);

  const model = runtime.core.defaultModel;
  // Standard output is kept for the log's JSON lines.
  console.error(`Stepstream is listening on ${url}, with ${model ?? 'no default model'}. Try:

  curl -N ${url}/chat ${setup.settings.auth && !setup.config.authenticate ? `-H 'Authorization: Bearer KEY' ` : ''}-d '{"message": "What is 17 * 23, and what time is it?"}'
${model === 'demo/echo' ? `\n${DEMO_HINT}` : ''}`);
}
