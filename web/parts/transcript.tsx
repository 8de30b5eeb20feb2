import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useStore } from '../state/store.ts';
import { isBusy, thread } from '../state/thread.ts';
import { IconButton } from './buttons.tsx';
import { TurnView } from './turn.tsx';
import { Queue } from './waiting-messages.tsx';
import { Welcome } from './welcome.tsx';

const NEAR_END_PX = 40;

export function Transcript() {
  const current = useStore(thread);
  const { turns, queued, isLoading, breakdown } = current;
  const { scroller, content, isAway, toEnd } = useStickyEnd();
  const last = turns.at(-1);
  const startedHere = last?.seen?.request && last.runId;
  useLayoutEffect(() => {
    if (startedHere) toEnd();
  }, [startedHere]);
  const waiting = queued.length + (last?.steering?.length ?? 0);
  useLayoutEffect(() => {
    if (waiting > 0) toEnd();
  }, [waiting]);

  return (
    <div class="transcript">
      <section class="scroller" ref={scroller} aria-label="Messages" aria-busy={isLoading}>
        <div class="column" ref={content}>
          {turns.length === 0 && !isLoading && !breakdown && <Welcome />}
          {turns.map((turn, position) => (
            <TurnView
              // By position, so that the focus stays on a button that has switched the branch.
              key={position}
              turn={turn}
              position={position}
              isBusy={isBusy(current)}
              isLast={turn === last}
            />
          ))}
          <Queue queued={queued} />
        </div>
      </section>
      {isAway && <IconButton class="to-end" icon="down" label="Go to the end" onClick={toEnd} />}
    </div>
  );
}

/** Keeps the end of a running answer in view, until the reader scrolls up. */
function useStickyEnd() {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const sticks = useRef(true);
  const [isAway, setAway] = useState(false);
  const toEnd = () => {
    sticks.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };
  useLayoutEffect(() => {
    const [view, inner] = [scroller.current, content.current];
    if (!view || !inner) return undefined;
    let lastTop = 0;
    const isAtEnd = () => view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
    view.addEventListener('scroll', () => {
      if (isAtEnd()) sticks.current = true;
      else if (view.scrollTop < lastTop) sticks.current = false;
      lastTop = view.scrollTop;
      setAway(!sticks.current);
    });
    // What the reader unfolds in a finished answer must not slide away from under them.
    view.addEventListener('click', ({ target }) => {
      if (target instanceof Element && target.closest('summary') && !isBusy(thread.value)) sticks.current = false;
    });
    const observer = new ResizeObserver(() => sticks.current && thread.value.turns.length > 0 && toEnd());
    observer.observe(inner);
    observer.observe(view);
    return () => observer.disconnect();
  }, []);
  return { scroller, content, isAway, toEnd };
}
