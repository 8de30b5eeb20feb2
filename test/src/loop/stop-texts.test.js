import { expect, test } from 'vitest';
import { StopTexts } from '../../../src/loop/model/stop-texts.ts';

test.each([
  ['one END two', ['END'], 'one '],
  ['ENEND', ['END'], 'EN'],
  ['aaab', ['aab'], 'a'],
  ['one; two.', ['.', ';'], 'one'],
  ['END', ['END'], ''],
  ['almost EN', ['END'], 'almost EN'],
  ['é🙂 🙃', ['🙃'], 'é🙂 '],
])('%j with %j is %j, wherever it is split', (text, texts, kept) => {
  for (let size = 1; size <= text.length; size++) {
    const stop = new StopTexts(texts);
    const passed = text.match(new RegExp(`[^]{1,${size}}`, 'g')).map((delta) => stop.pass(delta));
    expect([passed.join('') + stop.release(), stop.wasMet]).toEqual([kept, kept !== text]);
  }
});

test('only what may begin a stop text is held back', () => {
  const stop = new StopTexts(['\nObservation']);
  expect(['Go\nOn', '\nOb', 'ey'].map((delta) => stop.pass(delta))).toEqual(['Go\nOn', '', '\nObey']);
});
