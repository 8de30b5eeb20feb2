const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** Code, addresses and sealed formulas are Latin in any language. */
const NEUTRAL = /`[^`]*`|https?:\S+|\uFDD0.*?\uFDD1/g;

/** By most of its words. A browser goes by the first letter, and Arabic or Hebrew often begins with a Latin name. */
export function directionOf(text: string): 'ltr' | 'rtl' {
  if (!RIGHT_TO_LEFT.test(text)) return 'ltr';
  const words = text.replace(NEUTRAL, ' ').match(/\p{L}[\p{L}\p{M}]*/gu) ?? [];
  const theirs = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  const share = RIGHT_TO_LEFT.test(words[0] ?? '') ? 1 / 4 : 1 / 2;
  return theirs >= words.length * share ? 'rtl' : 'ltr';
}
