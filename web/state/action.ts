import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { askForKeyAfter, explain, report } from './server.ts';
import { Store, useStore } from './store.ts';

/** About as long as a double click. */
const SETTLING_MS = 400;

/**
 * An action often puts another button under the pointer: Stop where Send was, or the next call's Approve.
 * So for a moment after any action, no action's button takes a click.
 */
const clicks = new Store({ areHeld: false });
let settling: ReturnType<typeof setTimeout> | undefined;

function holdClicks(): void {
  clicks.set({ areHeld: true });
  clearTimeout(settling);
  settling = setTimeout(() => clicks.set({ areHeld: false }), SETTLING_MS);
}

/** What the user has asked for. It says that it has failed by throwing. */
export type Work = () => unknown;

export type Action = ReturnType<typeof useAction>;

/**
 * The one way to do what a user asks: once, and never failing in silence. The buttons of one action exclude each other.
 * A failure goes to the page's banner. With `inline` it is kept in `failure`, for as long as the part is on screen.
 */
export function useAction(failures: 'banner' | 'inline' = 'banner') {
  const { areHeld } = useStore(clicks);
  const [{ isBusy, failure }, show] = useState<{ isBusy?: boolean; failure?: string }>({});
  const { current: now } = useRef({ isBusy: false, isOnScreen: true });
  useLayoutEffect(
    () => () => {
      now.isOnScreen = false;
    },
    [],
  );

  async function perform(work: Work): Promise<void> {
    if (now.isBusy) return;
    now.isBusy = true;
    holdClicks();
    show({ isBusy: true });
    try {
      await work();
      show({});
    } catch (error) {
      const isInline = failures === 'inline' && now.isOnScreen;
      show({ failure: isInline ? explain(error) : undefined });
      if (isInline) askForKeyAfter(error);
      else report(error);
    }
    now.isBusy = false;
  }

  /** Not `disabled`, which would cost the button its focus. */
  const guarded = (work?: Work) => ({
    'aria-disabled': isBusy || areHeld || undefined,
    'aria-busy': isBusy || undefined,
    onClick(event: MouseEvent) {
      // Enter in a form's field clicks its button too, and that is no slip.
      const isFromField = event.detail === 0 && !work && event.currentTarget !== document.activeElement;
      if (event.detail > 1 || (clicks.value.areHeld && !isFromField)) event.preventDefault();
      else if (work) perform(work);
    },
  });

  return {
    isBusy: isBusy ?? false,
    failure,
    dismiss: () => show({ isBusy }),
    perform,
    /** The props of a button that does `work`. */
    button: (work: Work) => ({ type: 'button' as const, ...guarded(work) }),
    /** The props of a form that does `work`, and of its button. */
    form: (work: Work) => ({
      onSubmit(event: Event) {
        event.preventDefault();
        perform(work);
      },
    }),
    submit: { type: 'submit' as const, ...guarded() },
  };
}
