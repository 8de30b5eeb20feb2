/** A vendor's cache. Times are in seconds, and a mark is `{ at, lifetime }`, where `at` is the index of a block. */
export class PromptCache {
  #rules;
  #entries;

  constructor(rules, entries = []) {
    this.#rules = rules;
    this.#entries = new Map(entries);
  }

  copy() {
    return new PromptCache(this.#rules, this.#entries);
  }

  /** The lifetime of this prefix's entry, if it has one that is alive. */
  lifetimeOf({ key }, now) {
    const entry = this.#entries.get(key);
    return entry && now < entry.expires ? entry.lifetime : undefined;
  }

  /** Says how many of a prompt's tokens are read, written for each lifetime, and plain. `marks` are in order. */
  serve(prefixes, marks, now) {
    const refusal = refusalOf(this.#rules, marks);
    if (refusal) throw new Error(refusal);
    const hits = marks.map(({ at }) => this.#lookBack(prefixes, at, now)).filter(Boolean);
    for (const hit of hits) this.#keep(hit, this.lifetimeOf(hit, now), now);

    const read = Math.max(0, ...hits.map(({ tokens }) => tokens));
    const written = {};
    let covered = read;
    for (const { at, lifetime } of marks) {
      const { tokens } = prefixes[at];
      if (tokens <= covered || tokens < this.#rules.smallestPrefix) continue;
      written[lifetime] = (written[lifetime] ?? 0) + tokens - covered;
      covered = tokens;
      this.#keep(prefixes[at], lifetime, now);
    }
    return { read, written, plain: prefixes.at(-1).tokens - covered };
  }

  #keep({ key }, lifetime, now) {
    this.#entries.set(key, { lifetime, expires: now + this.#rules.lifetimes[lifetime].seconds });
  }

  #lookBack(prefixes, from, now) {
    const { lookBack, isPosition, looksAtSystem } = this.#rules;
    for (let at = from, seen = 0; at >= 0 && seen < lookBack; at--) {
      if (this.lifetimeOf(prefixes[at], now)) return prefixes[at];
      if (isPosition(prefixes[at], prefixes[at + 1])) seen++;
    }
    return looksAtSystem && prefixes.findLast((prefix) => prefix.kind === 'system' && this.lifetimeOf(prefix, now));
  }
}

/** Why the vendor would refuse these marks, if it would. */
export function refusalOf({ mostMarks, lifetimes, mixesLifetimes }, marks) {
  if (marks.length > mostMarks) return `A request may have ${mostMarks} marks`;
  const seconds = marks.map(({ lifetime }) => lifetimes[lifetime]?.seconds);
  if (seconds.includes(undefined)) return 'A mark has an unknown lifetime';
  if (!mixesLifetimes && new Set(seconds).size > 1) return 'A request has one lifetime';
  if (seconds.some((length, index) => length > seconds[index - 1])) return 'Longer lifetimes must come first';
  return undefined;
}
