import type { ComponentType } from 'preact';
import { useChildRun } from '../state/child-run.ts';
import type { Turn } from '../state/turn.ts';

export type StepsView = ComponentType<{ turn: Turn }>;

/** What a sub-agent was asked for, in the arguments of the call that started it. */
export function taskOf(args: string): string {
  try {
    const { task } = JSON.parse(args);
    return typeof task === 'string' ? task : args;
  } catch {
    return args;
  }
}

/** A sub-agent's work, drawn by `Steps` as its parent's is. Its calls are answered at the root, which has them too. */
export function ChildRun({ id, phase, Steps }: { id: string; phase: Turn['phase']; Steps: StepsView }) {
  const { turn, problem } = useChildRun(id, phase);
  const { model, usage } = turn?.summary ?? {};
  return (
    <div class="tool-part child" aria-busy={!turn && !problem}>
      {turn && <Steps turn={{ ...turn, pending: [] }} />}
      {problem ? (
        <p class="banner bad" role="alert">
          Its steps cannot be shown. {problem}
        </p>
      ) : (
        (!turn || turn.phase === 'running') && <div class="pulse" />
      )}
      {turn?.phase === 'paused' && <p class="notice">It waits for an answer, which is asked for below.</p>}
      {turn?.phase === 'ended' && (
        <small class="quiet">
          {model} · {usage?.total_tokens.toLocaleString()} tokens
        </small>
      )}
    </div>
  );
}
