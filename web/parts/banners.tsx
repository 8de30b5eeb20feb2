import { start } from '../state/navigation.ts';
import { useSelected } from '../state/store.ts';
import { type Thread, thread } from '../state/thread.ts';
import { ActionButton } from './buttons.tsx';
import { Icon } from './icon.tsx';
import { ProblemBanner } from './problem.tsx';

export function Banners() {
  const isReconnecting = useSelected(thread, (value) => value.isReconnecting);
  const breakdown = useSelected(thread, (value) => value.breakdown);
  return (
    <>
      <p class="unseen" role="status">
        {useSelected(thread, announcementOf)}
      </p>
      {isReconnecting && (
        <div class="banner" role="alert">
          <Icon name="spinner" />
          <span>The connection to the server is lost. Trying again…</span>
        </div>
      )}
      {breakdown && (
        <div class="banner bad" role="alert">
          <span>This conversation is not up to date. {breakdown}</span>
          <ActionButton does={start}>Try again</ActionButton>
        </div>
      )}
      <ProblemBanner except={breakdown} />
    </>
  );
}

/** A screen reader hears of each change of phase, and not of every word. */
function announcementOf({ turns }: Thread): string {
  const last = turns.at(-1);
  if (!last || last.failure) return '';
  if (last.phase === 'paused' && last.pending.length > 0 && last.pending.every(({ kind }) => kind === 'callback'))
    return 'A tool is still at work.';
  if (last.phase === 'paused')
    return last.pending.length > 0 ? 'A tool call waits for an answer.' : 'The run is paused.';
  return last.phase === 'running' ? 'Answering.' : 'The answer is complete.';
}
