import { account } from './account.ts';
import { own } from './storage.ts';
import { Store } from './store.ts';
import { thread } from './thread.ts';

/**
 * Something unsent, of which each conversation has its own, and so has the new chat. `value` is that of the one on
 * screen. The tab keeps them all for their owner, so they outlast a reload.
 */
export class PerConversation<Value extends object> extends Store<Value> {
  readonly #name: string;
  readonly #empty: Value;
  readonly #all = new Map<string | undefined, Value>();

  constructor(name: string, empty: Value) {
    super(empty);
    this.#name = name;
    this.#empty = empty;
    this.listen(() => this.#keep(thread.value.id, this.value));
    thread.watch(
      ({ id }) => id,
      // What was meant for a conversation that has been deleted would otherwise be out of reach.
      () => this.#show(thread.value.wasDeleted ?? false),
    );
    account.watch(
      ({ me }) => me?.owner,
      () => this.#show(true),
    );
  }

  /** Changes that of any conversation, since the user may have gone to another while an upload or a request lasted. */
  change(id: string | undefined, change: (before: Value) => Value): void {
    if (id === thread.value.id) this.set(change(this.value));
    else this.#keep(id, change(this.#recall(id)));
  }

  #show(carriesOver: boolean): void {
    this.set(carriesOver && !this.#isEmpty(this.value) ? this.value : this.#recall(thread.value.id));
  }

  #recall(id: string | undefined): Value {
    return this.#all.get(id) ?? { ...this.#empty, ...own.recall<Value>('sessionStorage', this.#nameOf(id)) };
  }

  #keep(id: string | undefined, value: Value): void {
    if (own.owner !== undefined) this.#all.set(id, value);
    own.keep('sessionStorage', this.#nameOf(id), this.#isEmpty(value) ? undefined : value);
  }

  #isEmpty(value: Value): boolean {
    return JSON.stringify(value) === JSON.stringify(this.#empty);
  }

  #nameOf(id = ''): string {
    return `${this.#name}:${id}`;
  }
}
