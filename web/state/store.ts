import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that components follow. It changes at once; `schedule` says when they hear of it. */
export class Store<Value extends object> {
  value: Value;
  readonly #listeners = new Set<() => void>();
  readonly #schedule: (notify: () => void) => void;
  #isScheduled = false;

  constructor(value: Value, schedule = (notify: () => void) => notify()) {
    this.value = value;
    this.#schedule = schedule;
  }

  set(change: Partial<Value>): void {
    this.value = { ...this.value, ...change };
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    this.#schedule(() => {
      this.#isScheduled = false;
      for (const listener of this.#listeners) listener();
    });
  }

  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/** Renders again only when what `select` picks has changed. */
export function useSelected<Value extends object, Picked>(store: Store<Value>, select: (value: Value) => Picked) {
  const [, remember] = useState(() => select(store.value));
  useLayoutEffect(() => store.listen(() => remember(() => select(store.value))), [store, select]);
  return select(store.value);
}

const whole = <Value>(value: Value) => value;

export const useStore = <Value extends object>(store: Store<Value>): Value => useSelected(store, whole);
