import { Tokenizer, type Tokens } from 'marked';

/** Markdown, less those of its rules that drop what a model has written. */
export class CarefulTokenizer extends Tokenizer {
  /** Stars after a term are a power or a product, as in `x**y + a**b` or `长*宽*高`, unless they close. */
  override emStrong(source: string, masked: string, before = '') {
    const at = masked.length - source.length;
    const around = `${masked.slice(Math.max(0, at - 4), at)}‸${source.slice(0, 5)}`;
    const isOperator = /[A-Za-z\d)]\**‸\*+[\w(-]|\p{L}‸\*[\p{L}\p{N}]/u.test(around);
    const token = super.emStrong(source, masked, before);
    const isInWord = token?.type === 'strong' && /^[A-Za-z]{2,}$/.test(token.text);
    return isOperator && !isInWord ? undefined : token;
  }

  /** A lone `=` or `-` under a line is part of a sum, or a list that has only begun. */
  override lheading(source: string) {
    const token = super.lheading(source);
    return token && /[=-]{3}\s*$/.test(token.raw) ? token : undefined;
  }

  /** `[Note]: important` defines no link, and a second definition of a name would vanish. */
  override def(source: string) {
    const token = super.def(source);
    return token && /^(https?|mailto):/i.test(token.href) && !this.lexer.tokens.links[token.tag] ? token : undefined;
  }

  /** A row keeps the cells that it has beyond the header's. */
  override table(source: string): Tokens.Table | undefined {
    const token = super.table(source);
    const lines = token?.raw.split('\n').slice(2) ?? [];
    for (const [at, row] of token?.rows.entries() ?? []) {
      const cells = (lines[at] ?? '').replace(/^\s*\||(?<!\\)\|\s*$/g, '').split(/(?<!\\)\|/);
      for (const text of cells.slice(row.length).map((cell) => cell.trim()))
        row.push({ text, tokens: this.lexer.inline(text), header: false, align: null });
    }
    return token;
  }
}
