import { Lexer, type Token } from 'marked';
import { sealLiterals } from './literals.ts';
import { unseal } from './sealed.ts';
import { CarefulTokenizer } from './tokenizer.ts';

/** A list or a table can still take in the block after it, so the last few are never final. */
const OPEN_BLOCKS = 3;

const GROUP_SIZE = 40;

export const groupsOf = <Item>(items: Item[]): Item[][] =>
  Array.from({ length: Math.ceil(items.length / GROUP_SIZE) }, (_, at) =>
    items.slice(at * GROUP_SIZE, (at + 1) * GROUP_SIZE),
  );

/** The tokens' text is partly sealed. */
export function lex(text: string): Token[] {
  try {
    return Lexer.lex(sealLiterals(text), { gfm: true, breaks: true, tokenizer: new CarefulTokenizer() });
  } catch {
    // Nesting too deep for the parser's stack.
    return [{ type: 'code', raw: text, text }];
  }
}

/** Splits a growing text into blocks, and parses only its tail again. */
export class GrowingBlocks {
  #settled: Token[] = [];
  #settledText = '';

  of(source: string): Token[] {
    const text = source.replace(/\r\n?/g, '\n');
    if (!text.startsWith(this.#settledText)) {
      this.#settled = [];
      this.#settledText = '';
    }
    const tail = lex(text.slice(this.#settledText.length));
    const blocks = [...this.#settled, ...tail];
    const open = unseal(tail.slice(-OPEN_BLOCKS).reduce((raw, token) => raw + token.raw, ''));
    if (tail.length > OPEN_BLOCKS && text.endsWith(open)) {
      this.#settled = blocks.slice(0, -OPEN_BLOCKS);
      this.#settledText = text.slice(0, -open.length);
    }
    return blocks;
  }
}
