import type { ActiveRun } from '../runs/active-run.ts';

/** For what holds through a whole run, and would otherwise be said before every model call. */
export function noticeOnce(run: ActiveRun, code: string, content: string): void {
  const said = run.state.steps.some((step) => step.type === 'notice' && step.content === content);
  if (!said) run.append({ type: 'notice', code, content });
}
