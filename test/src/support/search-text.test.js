import { expect, test } from 'vitest';
import { excerptOf, searchForm, wordsOf } from '../../../src/support/search-text.ts';

const finds = (query, text) => wordsOf(query).every((word) => searchForm(text).includes(word));

test.for([
  ['istanbul', 'İSTANBUL'],
  ['isik', 'ışık'],
  ['strasse', 'STRAẞE'],
  ['οδοσ', 'ΟΔΌΣ'],
  ['ежик', 'Ёжик'],
  ['lodz', 'Łódź'],
  ['oeuvre', 'Œuvre'],
  ['duong', 'Đường'],
  ['file', 'ﬁle'],
  ['ｶﾞｲﾄﾞ abc', 'ガイドＡＢＣ'],
  ['한국'.normalize('NFD'), '한국어'],
  ['احمد', 'أحـمد'],
  ['שלום', 'שָׁלוֹם'],
  ["don't", 'don’t'],
  ['❤', '❤️'],
  ['cooperate', 'co\u00adoperate'],
])('%s and %s are alike', ([query, text]) => {
  expect(finds(query, text)).toBe(true);
});

test.for([
  ['하', '한'],
  ['か', 'が'],
  ['कल', 'काल'],
])('%s does not find %s', ([query, text]) => {
  expect(finds(query, text)).toBe(false);
});

test('an excerpt has the match as it was written, however the text before it changes in length', () => {
  for (const filler of ['ß ', 'e\u0301 ', '😀', '한'.normalize('NFD'), 'word\n']) {
    const excerpt = excerptOf(`${filler.repeat(301)}Zürich${filler.repeat(301)}`, wordsOf('zurich'));
    expect(excerpt).toMatch(/^….{10,30}Zürich.{50,}…$/u);
    expect(excerpt.isWellFormed()).toBe(true);
  }
  expect(excerptOf('Short,\n\tand whole', wordsOf('whole short'))).toBe('Short, and whole');
});
