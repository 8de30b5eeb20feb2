/** Ends an answer before the first of some texts. Many models take no `stop`, and would write on past it. */
export class StopTexts {
  readonly #texts: string[];
  /** The end of the answer so far, which may turn out to begin one of the texts. */
  #held = '';
  #wasMet = false;

  constructor(texts: string[]) {
    this.#texts = texts;
  }

  get wasMet(): boolean {
    return this.#wasMet;
  }

  /** Gives what is now known to come before any of the texts. */
  pass(delta: string): string {
    if (this.#wasMet) return '';
    const text = this.#held + delta;
    const found = this.#texts.map((stop) => text.indexOf(stop)).filter((at) => at !== -1);
    this.#wasMet = found.length > 0;
    const end = Math.min(...(this.#wasMet ? found : this.#texts.map((stop) => startOfPart(text, stop))));
    this.#held = this.#wasMet ? '' : text.slice(end);
    return text.slice(0, end);
  }

  /** Gives up what is held, where the answer's text has ended. */
  release(): string {
    const held = this.#held;
    this.#held = '';
    return held;
  }
}

/** Where the text ends in the beginning of `stop`, or else its length. */
function startOfPart(text: string, stop: string): number {
  const first = stop.charAt(0);
  let at = text.indexOf(first, text.length - stop.length + 1);
  while (at !== -1 && !stop.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
  return at === -1 ? text.length : at;
}
