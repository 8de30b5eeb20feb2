import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { StepstreamError } from '../../client/index.ts';
import type { CallAnswer } from '../state/live-run.ts';
import { focus } from './forms.tsx';

// What a list of other people's waiting calls needs, on the chat page and in the console.

const GONE = 'It no longer waits: someone else has answered it, or it has expired or been stopped.';

/** Nothing leaves the list while it is on screen, and what is new comes last, so a click never meets another call. */
export function useInbox<Call>(waiting: Call[], keyOf: (call: Call) => string) {
  const { current: listed } = useRef(new Map<string, Call>());
  const now = new Map(waiting.map((call) => [keyOf(call), call]));
  for (const [key, call] of now) listed.set(key, call);
  return [...listed].map(([key, call]) => ({ key, call, waits: now.has(key) }));
}

/** To someone who is not its owner, a run that no longer waits for them is not there. */
const isOver = (error: unknown) => error instanceof StepstreamError && (error.status === 404 || error.status === 409);

/** `ending` takes the place of the buttons once the call no longer waits. */
export function useAnswer(waits: boolean, send: (answer: CallAnswer) => Promise<void>) {
  const [outcome, setOutcome] = useState<string>();
  const [isAnswering, setAnswering] = useState(false);
  async function answer(given: CallAnswer) {
    setAnswering(true);
    try {
      await send(given);
      setOutcome(given.approve ? 'You have approved it.' : 'You have denied it.');
    } catch (error) {
      if (!isOver(error)) throw error;
      setOutcome(`Your answer came too late. ${GONE}`);
    } finally {
      setAnswering(false);
    }
  }
  const ending: ComponentChildren = (outcome || !(waits || isAnswering)) && (
    <p class="tool-part" role="status" tabIndex={-1} ref={outcome ? focus : undefined}>
      {outcome ?? GONE}
    </p>
  );
  return { answer, ending };
}
