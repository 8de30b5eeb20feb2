import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { IconButton } from './buttons.tsx';

export const submitting = (act: () => void) => (event: Event) => {
  event.preventDefault();
  act();
};

/** A phone's keyboard has no Shift+Enter, so there Enter stays a line break. */
export const hasKeyboard = () => !matchMedia('(pointer: coarse)').matches;

export const isSendKey = (event: KeyboardEvent) =>
  event.key === 'Enter' && !event.shiftKey && !event.isComposing && hasKeyboard();

/** For the `ref` of a field that appears because it was asked for. */
export const focus = (element: HTMLElement | null): void => queueMicrotask(() => element?.focus());

export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    // The browser gives the focus back when a dialog is closed, but not when it is removed.
    return () => focus(opener);
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <header>
        <h2 id={titleId}>{title}</h2>
        <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}
