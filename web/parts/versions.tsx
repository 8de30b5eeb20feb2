import { useAction } from '../state/action.ts';
import { showBranch } from '../state/navigation.ts';
import type { Versions } from '../state/turn.ts';
import { IconButton } from './buttons.tsx';

/** Switches between the branches that part at one message. */
export function Arrows({
  versions,
  of,
  disabled,
}: {
  versions: Versions;
  of: 'question' | 'answer';
  disabled: boolean;
}) {
  const action = useAction();
  const { id, all } = versions;
  const at = all.indexOf(id);
  // Not through `action.button`: here two quick clicks do mean two steps.
  const toward = (other: string | undefined) => ({
    disabled: disabled || !other,
    'aria-disabled': action.isBusy || undefined,
    onClick: () => other && action.perform(() => showBranch(other)),
  });
  return (
    <span class="versions">
      <IconButton icon="left" label={`Previous ${of}`} {...toward(all[at - 1])} />
      {at + 1} / {all.length}
      <IconButton icon="right" label={`Next ${of}`} {...toward(all[at + 1])} />
    </span>
  );
}
