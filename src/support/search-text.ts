import { head } from './text.ts';

/**
 * What people leave out when they type: accents, the vowel signs of Hebrew and Arabic, Arabic's stretching line, and
 * what cannot be seen. The marks of other scripts, such as Devanagari's vowels, are part of the spelling.
 */
const OPTIONAL = /[\u0300-\u036f\u0591-\u06ed](?<=\p{M}|\u0640)|\p{Default_Ignorable_Code_Point}/gu;

/** Characters that Unicode does not take apart, with what is typed for them. */
const TYPED_AS: Record<string, string> = {
  ẞ: 'SS',
  Æ: 'AE',
  Œ: 'OE',
  Ø: 'O',
  Ł: 'L',
  Đ: 'D',
  Ħ: 'H',
  '‘': "'",
  '’': "'",
  '“': '"',
  '”': '"',
  '„': '"',
  '‐': '-',
  '–': '-',
  '\u0649': '\u064a', // Alef maksura, as yeh
  '\u06cc': '\u064a', // Persian yeh
  '\u06a9': '\u0643', // Persian kaf
  '\u0629': '\u0647', // Teh marbuta, as heh
};
const RETYPED = new RegExp(`[${Object.keys(TYPED_AS).join('')}]`, 'g');

/** The form in which a query and a text are compared. */
export function searchForm(text: string): string {
  const isAscii = Buffer.byteLength(text) === text.length;
  if (isAscii) return text.toUpperCase();
  // Put together again, so that 하 does not find 한.
  const bare = text.normalize('NFKD').replace(OPTIONAL, '').normalize('NFC');
  return bare.toUpperCase().replace(RETYPED, (letter) => TYPED_AS[letter] ?? letter);
}

/** In search form. Nothing in a query is an operator. */
export const wordsOf = (query: string): string[] => [...new Set(searchForm(query).match(/\S+/g))];

const EXCERPT_CHARS = 160;
const LEAD_CHARS = 30;

/** One line of the text, from a little before the first of these words, which it must have. */
export function excerptOf(text: string, words: string[]): string {
  const form = searchForm(text);
  const match = placeIn(text, Math.min(...words.map((word) => form.indexOf(word))));
  const start = Math.max(0, match - LEAD_CHARS);
  // Begins with a whole word where there are spaces, and otherwise with a whole character.
  const lead = text.slice(start, match).replace(start > 0 ? /^\S*\s|^[\udc00-\udfff]/ : '', '');
  const rest = head(text.slice(match), EXCERPT_CHARS - lead.length);
  const line = (lead + rest).replace(/[\s\p{Cc}]+/gu, ' ').trim();
  return `${start > 0 ? '…' : ''}${line}${match + rest.length < text.length ? '…' : ''}`;
}

/** Where a place in a text's search form is in the text itself, which may be longer or shorter. */
function placeIn(text: string, place: number): number {
  let [low, high] = [0, text.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (searchForm(text.slice(0, middle)).length <= place) low = middle;
    else high = middle;
  }
  return low;
}
