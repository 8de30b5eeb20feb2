import { createHash } from 'node:crypto';

const ACCEPTED_EVERYWHERE = /^[A-Za-z_][\w-]{0,63}$/;
const isAccepted = (name: string) => ACCEPTED_EVERYWHERE.test(name);

/** Names for a set of tools that every provider accepts. They depend on the set alone, not on its order. */
export class ToolAliases {
  readonly #names: readonly string[];
  /** Only once a name needs an alias: a stream holds this for as long as it is open. */
  #known: { aliases: Map<string, string>; originals: Map<string, string> } | undefined;

  constructor(names: readonly string[]) {
    this.#names = names;
    for (const name of names.filter((name) => !isAccepted(name)).sort()) this.aliasOf(name);
  }

  /** Also for a tool that only the history mentions, since the model may call it by that name again. */
  aliasOf(name: string): string {
    if (isAccepted(name)) return name;
    this.#known ??= { aliases: new Map(), originals: new Map(this.#names.filter(isAccepted).map((own) => [own, own])) };
    const { aliases, originals } = this.#known;
    const alias = aliases.get(name) ?? invent(name, originals);
    aliases.set(name, alias);
    originals.set(alias, name);
    return alias;
  }

  originalOf(alias: string): string {
    return this.#known?.originals.get(alias) ?? alias;
  }
}

function invent(name: string, taken: ReadonlyMap<string, string>): string {
  const readable = name.replaceAll('.', '__');
  if (isAccepted(readable) && !taken.has(readable)) return readable;
  const stem = name.replace(/[^\w-]+/g, '_').replace(/^(?![A-Za-z_])/, '_');
  return `${stem.slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}
