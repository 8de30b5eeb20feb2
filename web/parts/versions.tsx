import { showBranch } from '../state/navigation.ts';
import type { Fork } from '../state/turn.ts';
import { IconButton } from './buttons.tsx';

/** Switches between the branches that part at one message. */
export function Versions({ fork, of, disabled }: { fork?: Fork; of: 'question' | 'answer'; disabled: boolean }) {
  if (!fork) return null;
  const at = fork.siblings.indexOf(fork.id);
  const toward = (id: string | undefined) => ({ disabled: disabled || !id, onClick: () => id && showBranch(id) });
  return (
    <span class="versions">
      <IconButton icon="left" label={`Previous ${of}`} {...toward(fork.siblings[at - 1])} />
      {at + 1} / {fork.siblings.length}
      <IconButton icon="right" label={`Next ${of}`} {...toward(fork.siblings[at + 1])} />
    </span>
  );
}
