import { useEffect, useMemo } from 'preact/hooks';
import { StepstreamError } from '../../client/index.ts';
import { client, explain } from './server.ts';
import { Store, useStore } from './store.ts';
import { type Turn, turnOf } from './turn.ts';

/** Over HTTP/1.1 a browser has six connections to a server, and Stop must find one free. Further cards poll. */
const MAX_STREAMS = 2;
const POLL_MS = 1000;

let streams = 0;

type Child = Store<{ turn?: Turn; problem?: string }>;

/** A sub-agent's run, kept up to date while its card is open. It can change only while its parent runs. */
export function useChildRun(id: string, parentPhase: Turn['phase']): Child['value'] {
  const child: Child = useMemo(() => new Store({}, (notify) => requestAnimationFrame(notify)), [id]);
  useEffect(() => {
    const closed = new AbortController();
    watch(id, child, parentPhase === 'running', closed.signal);
    return () => closed.abort();
  }, [child, parentPhase]);
  return useStore(child);
}

async function watch(id: string, child: Child, mayChange: boolean, closed: AbortSignal): Promise<void> {
  while (!closed.aborted) {
    try {
      const turn = turnOf(await client.runs.get(id));
      if (closed.aborted) return;
      child.set({ turn, problem: undefined });
      if (turn.phase === 'ended' || !mayChange) return;
      if (turn.phase === 'running' && streams < MAX_STREAMS && (await stream(turn, child, closed))) continue;
    } catch (error) {
      child.set({ problem: explain(error) });
      if (error instanceof StepstreamError && error.status && error.status < 500) return;
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** Follows a run for as long as it runs. Says whether it came to an end or a pause. */
async function stream(turn: Turn, child: Child, closed: AbortSignal): Promise<boolean> {
  const run = client.follow(turn.runId);
  const close = () => run.close();
  closed.addEventListener('abort', close);
  // A run that is joined starts with no steps, and the stored ones are already on screen.
  run.subscribe(({ steps }) => steps.length >= turn.steps.length && child.set({ turn: { ...turn, steps } }));
  streams++;
  const done = await run.result().catch(() => undefined);
  streams--;
  closed.removeEventListener('abort', close);
  return done !== undefined;
}
