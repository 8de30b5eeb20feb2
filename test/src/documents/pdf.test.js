import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { inspect } from '../../../src/documents/inspect.ts';
import { testClock } from '../../helpers/clock.js';
import { MB, pdf, pdfBomb, pdfOf, slowPdf, sourceOf, stream } from '../../helpers/documents.js';

const inspected = (bytes) => inspect(sourceOf(bytes));
const PDF = { type: 'application/pdf', kind: 'pdf' };

test('pages are numbered, and one without text is named', async () => {
  expect(await inspected(pdf(['One (1)\nUne', '', '日本語のテキスト']))).toEqual({
    ...PDF,
    pages: 3,
    text: '[Page 1]\nOne (1)\nUne\n\n[Page 2 has no text layer]\n\n[Page 3]\n日本語のテキスト',
  });
});

test('a hyphen at the end of a line stays a hyphen', async () => {
  expect((await inspected(pdf(['It is well-\nknown']))).text).toBe('[Page 1]\nIt is well-known');
});

test('what is filled into a form is read', async () => {
  const field = (name, value) =>
    `<< /Type /Annot /Subtype /Widget /FT /Tx /Rect [0 0 99 9] /T (${name}) /V (${value}) >>`;
  const form = pdfOf([stream('')], {
    more: [field('surname', 'Lovelace'), field('phone', '')],
    catalog: '/AcroForm << /Fields [3 0 R 4 0 R] >>',
    page: '/Annots [3 0 R 4 0 R]',
  });
  expect((await inspected(form)).text).toBe('[Page 1]\n[Field surname: Lovelace]');
});

test('a large file is read', async () => {
  expect((await inspected(pdf(['Large'], { padding: 49 * MB }))).text).toBe('[Page 1]\nLarge');
});

test('a long text is cut, and all its pages are counted', async () => {
  const { text, isCut, pages } = await inspected(pdf(Array(300).fill(`${'word '.repeat(30)}\n`.repeat(50))));
  expect([text.length, isCut, pages]).toEqual([2_000_000, true, 300]);
});

test.each([
  ['it has no text layer', pdf(['', '']), { pages: 2 }],
  ['it is protected by a password', pdf(['One'], { hasPassword: true }), { isUnusable: true }],
  ['it is damaged', pdf().subarray(0, 100), {}],
  ['it is damaged', pdf([]), {}],
  ['it is far larger unpacked', pdfBomb(), { isTooLargeUnpacked: true }],
])('there is no text where %s, and the next file is read', async (problem, bytes, rest) => {
  expect(await inspected(bytes)).toEqual({ ...PDF, problem, ...rest });
  expect((await inspected(pdf(['Next']))).text).toBe('[Page 1]\nNext');
});

test('slow files run out of time, a document that waited behind them does not, and text does not wait', async () => {
  const { advance } = testClock();
  const slow = [1, 2].map(() => {
    const source = sourceOf(slowPdf());
    let inspection;
    const isHandedOver = new Promise((resolve) => {
      async function* read() {
        yield* source.read();
        resolve();
      }
      inspection = inspect({ ...source, read });
    });
    return { inspection, isHandedOver };
  });
  await Promise.all(slow.map(({ isHandedOver }) => isHandedOver));
  await nextTurn();
  const waiting = inspected(pdf(['Patient']));
  expect((await inspected('a,b')).text).toBe('a,b');

  advance(20_000);
  for (const { inspection } of slow)
    expect(await inspection).toEqual({ ...PDF, problem: 'reading it took more than 20 s', isUnread: true });
  expect((await waiting).text).toBe('[Page 1]\nPatient');
});
