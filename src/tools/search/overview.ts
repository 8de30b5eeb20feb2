import { head } from '../../support/text.ts';
import { isFiller, wordsIn } from './words.ts';

const MAX_FAMILIES = 40;
/** Shared among the families. */
const MAX_WORDS = 60;
const MAX_WORD_CHARS = 30;

/** Every API has these, so they say nothing of what one is for. */
const COMMON = new Set('add all check create delete find get id list patch post put read remove set update'.split(' '));

/** What kinds of tool there are: each family, with the words that its names use most. It has no counts, so it seldom changes. */
export function overviewOf(families: ReadonlyMap<string, string[]>): string {
  const shown = [...families].sort(([, a], [, b]) => b.length - a.length).slice(0, MAX_FAMILIES);
  const parts = shown.map(([family, names]) => {
    const words = commonestWords(
      names.map((name) => name.slice(family.length)),
      Math.floor(MAX_WORDS / shown.length),
    ).join(', ');
    return family && words ? `${family} (${words})` : family || words;
  });
  return [...parts.filter(Boolean).sort(), ...(families.size > shown.length ? ['and more'] : [])].join('; ');
}

function commonestWords(names: string[], count: number): string[] {
  const uses = new Map<string, number>();
  for (const word of names.flatMap((name) => [...new Set(wordsIn(name))])) {
    if (!COMMON.has(word) && !isFiller(word) && !/\d/.test(word)) uses.set(word, (uses.get(word) ?? 0) + 1);
  }
  const commonest = [...uses].sort(([, a], [, b]) => b - a).slice(0, count);
  return commonest.map(([word]) => head(word, MAX_WORD_CHARS)).sort();
}
