import { clearProblem, problem } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { ActionButton, IconButton } from './buttons.tsx';

/** The last failure that has no place of its own on the page. `except` is one that the page already shows. */
export function ProblemBanner({ except }: { except?: string }) {
  const { text, retry } = useStore(problem);
  if (!text || text === except) return null;
  const tryAgain = () => {
    clearProblem();
    return retry?.();
  };
  return (
    <div class="banner bad" role="alert">
      <span>{text}</span>
      {retry && <ActionButton does={tryAgain}>Try again</ActionButton>}
      <IconButton icon="close" label="Dismiss" onClick={clearProblem} />
    </div>
  );
}
