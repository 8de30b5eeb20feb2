import type { Logger } from 'pino';
import type { Observer } from '../../src/hooks/hooks.ts';
import { clock } from '../../src/support/clock.ts';

/** One line for each run that ends. The fields are named one by one, so that no message text can slip in. */
export function logRunEnds(logger: Logger): Observer {
  if (!logger.isLevelEnabled('warn')) return {};
  return {
    onRunEnd(run) {
      logger[run.errorCode ? 'warn' : 'info'](
        {
          request_id: run.requestId,
          run_id: run.runId,
          parent_run_id: run.parentRunId,
          owner: run.owner,
          agent: run.agent,
          conversation_id: run.conversationId,
          model: run.model,
          status: run.status,
          stop_reason: run.stopReason,
          code: run.errorCode,
          iterations: run.iterations,
          usage: run.usage,
          duration_ms: Math.max(0, clock.now() - run.createdAt),
        },
        'run ended',
      );
    },
  };
}
