import { expect, test } from 'vitest';
import { inspect } from '../../../src/documents/inspect.ts';
import { DOCX_TYPE, docx, pdf, pdfBomb, png, sourceOf, XLSX_TYPE, xlsx, zipBomb } from '../../helpers/documents.js';

const inspected = (content, labels) => inspect(sourceOf(content, labels));

test.each([
  [png(), { type: 'image/png', kind: 'image' }],
  ['a,b', { type: 'text/plain', kind: 'text', text: 'a,b' }],
  [
    pdf(['One', '日本語']),
    { type: 'application/pdf', kind: 'pdf', pages: 2, text: '[Page 1]\nOne\n\n[Page 2]\n日本語' },
  ],
  [pdf(['One'], { hasPassword: true }), { problem: 'it is protected by a password', isUnusable: true }],
  [docx(['One']), { type: DOCX_TYPE, kind: 'document', text: 'One\n' }],
  [xlsx({ A: [['One']] }), { type: XLSX_TYPE, kind: 'document', text: expect.stringContaining('One') }],
  [zipBomb(), { isTooLargeUnpacked: true }],
  [pdfBomb(), { isTooLargeUnpacked: true }],
])('file %# is known by its bytes', async (content, expected) => {
  expect(await inspected(content, { name: 'a.gif' })).toMatchObject(expected);
});
