import { applyEdits, format } from 'jsonc-parser';

const MAX_INDENTED_CHARS = 20_000;

export function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}

/** Changes only white space. Parsing and printing would round a long number, and an approver must see the real one. */
export function indented(text: string): string {
  if (text.length > MAX_INDENTED_CHARS || !isJson(text)) return text;
  return applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }));
}
