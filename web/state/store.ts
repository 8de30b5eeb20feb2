import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that others follow. Listeners hear of a change at once; `schedule` says when components do. */
export class Store<Value extends object> {
  value: Value;
  readonly #listeners = new Set<() => void>();
  readonly #views = new Set<() => void>();
  readonly #schedule: (draw: () => void) => void;
  #isScheduled = false;

  constructor(value: Value, schedule = (draw: () => void) => draw()) {
    this.value = value;
    this.#schedule = schedule;
  }

  set(change: Partial<Value>): void {
    this.value = { ...this.value, ...change };
    for (const listener of this.#listeners) listener();
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    this.#schedule(() => {
      this.#isScheduled = false;
      for (const view of this.#views) view();
    });
  }

  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Calls the listener whenever what `select` picks has changed. */
  watch<Picked>(select: (value: Value) => Picked, listener: (before: Picked) => void): void {
    let last = select(this.value);
    this.listen(() => {
      const before = last;
      last = select(this.value);
      if (last !== before) listener(before);
    });
  }

  onDraw(view: () => void): () => void {
    this.#views.add(view);
    return () => void this.#views.delete(view);
  }
}

/** Renders again only when what `select` picks has changed. */
export function useSelected<Value extends object, Picked>(store: Store<Value>, select: (value: Value) => Picked) {
  const [, remember] = useState(() => select(store.value));
  useLayoutEffect(() => store.onDraw(() => remember(() => select(store.value))), [store, select]);
  return select(store.value);
}

const whole = <Value>(value: Value) => value;

export const useStore = <Value extends object>(store: Store<Value>): Value => useSelected(store, whole);
