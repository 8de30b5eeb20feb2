import { z } from 'zod';
import { type Env, wholeSetting } from '../../../src/support/env.ts';
import { Workers, WorkerTimeout } from '../../../src/support/workers.ts';
import { DEFAULT_TOOL_TIMEOUT_MS, type Tool } from '../../../src/tools/tool.ts';
import { functionTool } from '../../function-tool.ts';
import { type Outcome, type Script, tooSlow } from './script.ts';

const MAX_CODE_CHARS = 1_000_000;
/** QuickJS stops a script itself, which saves its output. Where it cannot, the thread is ended this much later. */
const GRACE_MS = 3000;

export function runJavascript(env: Env): Tool {
  const timeoutMs = wholeSetting(env, 'JAVASCRIPT_TIMEOUT_MS', 10, 600_000) ?? 10_000;
  const memoryMb = wholeSetting(env, 'JAVASCRIPT_MEMORY_MB', 16, 2048) ?? 64;
  const atOnce = wholeSetting(env, 'JAVASCRIPT_WORKERS', 1, 64) ?? 2;
  const workers = new Workers<Script, Outcome>(new URL('./worker.js', import.meta.url), atOnce, { stackSizeMb: 16 });

  return functionTool({
    name: 'run_javascript',
    description: `Runs JavaScript in a sandbox, and returns its console output and the value of its last expression. Top-level await works. There are no files, network, modules, timers or Intl, and nothing is kept between calls. Limits: ${timeoutMs} ms and ${memoryMb} MB.`,
    parameters: z.object({ code: z.string().max(MAX_CODE_CHARS) }),
    repeatable: true,
    // Leaves time to wait for a worker.
    timeoutMs: timeoutMs + DEFAULT_TOOL_TIMEOUT_MS,
    async execute({ code }, { signal }) {
      const { text, failed } = await workers
        .run({ code, timeoutMs, memoryMb }, timeoutMs + GRACE_MS, signal)
        .catch((error: unknown) => {
          throw error instanceof WorkerTimeout ? new Error(tooSlow(timeoutMs)) : error;
        });
      if (failed) throw new Error(text);
      return text || 'The code ran, with no output and no value.';
    },
  });
}
