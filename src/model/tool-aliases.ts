import { createHash } from 'node:crypto';

const ACCEPTED_EVERYWHERE = /^[A-Za-z_][\w-]{0,63}$/;

/** Names for a set of tools that every provider accepts. They depend on the set alone, not on its order. */
export class ToolAliases {
  readonly #aliases = new Map<string, string>();
  readonly #originals = new Map<string, string>();

  constructor(names: readonly string[]) {
    const unfit: string[] = [];
    for (const name of names) {
      if (ACCEPTED_EVERYWHERE.test(name)) this.#originals.set(name, name);
      else unfit.push(name);
    }
    for (const name of unfit.sort()) this.aliasOf(name);
  }

  /** Also for a tool that only the history mentions, since the model may call it by that name again. */
  aliasOf(name: string): string {
    if (ACCEPTED_EVERYWHERE.test(name)) return name;
    const alias = this.#aliases.get(name) ?? this.#invent(name);
    this.#aliases.set(name, alias);
    this.#originals.set(alias, name);
    return alias;
  }

  #invent(name: string): string {
    const readable = name.replaceAll('.', '__');
    if (ACCEPTED_EVERYWHERE.test(readable) && !this.#originals.has(readable)) return readable;
    const stem = name.replace(/[^\w-]+/g, '_').replace(/^(?![A-Za-z_])/, '_');
    return `${stem.slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
  }

  originalOf(alias: string): string {
    return this.#originals.get(alias) ?? alias;
  }
}
