const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const CAMEL_HUMP = /(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu;
/** Scripts that are written without spaces. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const FILLERS = new Set(
  `a about am an and any are as at be by can could did do does for from has have how i if in into is it its me my of on or
  our please s so some that the their them there these this those to us was we were what when where which who will with would
  you your`.split(/\s+/),
);

export const isFiller = (word: string): boolean => FILLERS.has(word);

/** The words of a name or a sentence, in lower case. */
export function wordsIn(text: string): string[] {
  const runs = text.normalize('NFKC').replace(CAMEL_HUMP, ' ').toLowerCase().match(WORD) ?? [];
  return runs.flatMap((run) => (UNSPACED.test(run) ? segmented(run) : run));
}

let segmenter: Intl.Segmenter | undefined;

function segmented(text: string): string[] {
  segmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
  return Array.from(segmenter.segment(text), ({ segment }) => segment);
}
