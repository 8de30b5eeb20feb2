import type { ActiveRun } from '../runs/active-run.ts';

export function notice(run: ActiveRun, code: string, content: string): void {
  run.append({ type: 'notice', code, content });
}

/** For what holds through a whole run, and would otherwise be said before every model call. */
export function noticeOnce(run: ActiveRun, code: string, content: string): void {
  if (!run.state.steps.some((step) => step.type === 'notice' && step.content === content)) notice(run, code, content);
}
