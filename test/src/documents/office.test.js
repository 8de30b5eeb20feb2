import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { inspect } from '../../../src/documents/inspect.ts';
import { DOCX_TYPE, docx, MB, protectedDocx, sourceOf, xlsx, zip, zipBomb } from '../../helpers/documents.js';

const inspected = (bytes, labels) => inspect(sourceOf(bytes, labels));
const textOf = async (bytes) => (await inspected(bytes)).text;

describe('a DOCX', () => {
  test('keeps its paragraphs, and its tables keep their columns', async () => {
    const table = [
      ['Fruit', 'Count', 'Note'],
      ['quince', '', 'a|b'],
    ];
    const text = await textOf(docx(['Plan & 計画', table, 'The end']));
    expect(text).toMatch(/^Plan & 計画\n\n.*\n\nThe end\n$/s);
    expect(text).toContain('| Fruit | Count | Note |\n');
    expect(text).toContain('| quince |  | a\\|b |\n');
  });

  test('is known when its first part does not say what it is', async () => {
    const bytes = zip({
      'docProps/thumbnail.jpeg': randomBytes(10_000),
      'word/document.xml': `<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
        <body><p><r><t>Late</t></r></p></body></document>`,
    });
    expect(await inspected(bytes)).toEqual({ type: DOCX_TYPE, kind: 'document', text: 'Late\n' });
  });

  test.each([
    ['it has no text', docx([])],
    ['it is damaged', docx().subarray(0, -30)],
    ['it is damaged', docx([], { 'word/document.xml': 'Not XML' })],
    ['it is protected by a password', protectedDocx()],
    ['it is too large to read', docx([], { 'word/document.xml': '<a>'.repeat(1000) })],
  ])('gives no text where %s', async (problem, bytes) => {
    const { type: _type, kind: _kind, ...rest } = await inspected(bytes);
    expect(rest).toEqual({ problem });
  });
});

describe('an XLSX', () => {
  test('has numbers as they are shown, dates in one form, and the values of formulas', async () => {
    const row = [
      { value: 45352, format: 'd/m/yy' },
      { value: 1234.5, format: '#,##0.00 "€"' },
      { value: 0.256, format: '0.0%' },
      null,
      { value: 501, format: '00000' },
      { value: 0.1 + 0.2, formula: '0.1+0.2' },
    ];
    expect(await textOf(xlsx({ Sales: [row] }))).toContain('| 2024-03-01 | 1,234.50 € | 25.6% |  | 00501 | 0.3 |\n');
  });

  test.each([[['R&D 予算']], [['One', 'Two']]])('names its sheets %j', async (names) => {
    const text = await textOf(xlsx(Object.fromEntries(names.map((name) => [name, [[1]]]))));
    expect(text.match(/(?<=^## ).*/gm)).toEqual(names);
  });

  test('says that it leaves out what is hidden', async () => {
    const sheet = `<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>
      <row r="1"><c><v>111</v></c></row><row r="2" hidden="1"><c><v>222</v></c></row></sheetData></worksheet>`;
    const text = await textOf(xlsx({ A: [] }, { 'xl/worksheets/sheet1.xml': sheet }));
    expect(text).toMatch(/^\[Hidden rows, columns and sheets are left out.\].*\| 111 \|\n$/s);
  });

  test('gives the first rows of a sheet that is too long, and the sheets after it', async () => {
    // Formulas fill the file, and not the text.
    const rows = Array.from({ length: 12_000 }, (_, value) => [
      { value, formula: `"${randomBytes(500).toString('hex')}"` },
    ]);
    const { text, isCut } = await inspected(xlsx({ Long: rows, Short: [['Total']] }));
    expect(isCut).toBe(true);
    expect(text).toContain('| 0 |\n| 1 |\n');
    expect(text.slice(-200)).toMatch(/\| \d{4} \|\n\| \(More rows are left out.\) \|\n\n## Short\n.*Total/s);
  });

  test('is damaged if one of its sheets is, and does not lose that sheet in silence', async () => {
    const bytes = xlsx({ One: [[1]], Two: [[2]] });
    bytes[bytes.indexOf('xl/worksheets/sheet2.xml') + 60] ^= 1;
    expect(await inspected(bytes)).toMatchObject({ kind: 'document', problem: 'it is damaged' });
  });
});

test.each([
  ['a DOCX that understates its size', zipBomb(500, 1000)],
  ['a DOCX that states it', zipBomb(500, 500 * MB)],
  [
    'many parts that are each small',
    zip(Object.fromEntries([...'abcdefghijk'].map((name) => [name, Buffer.alloc(5 * MB)]))),
  ],
])('%s is far larger unpacked, under any name', async (_, bytes) => {
  expect(await inspected(bytes, { name: 'plan.doc' })).toMatchObject({
    problem: 'it is far larger unpacked',
    isTooLargeUnpacked: true,
  });
});
