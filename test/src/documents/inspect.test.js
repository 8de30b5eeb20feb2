import { describe, expect, test } from 'vitest';
import { inspect } from '../../../src/documents/inspect.ts';
import { DOCX_TYPE, docx, MB, pdf, png, sourceOf, XLSX_TYPE, xlsx, zip } from '../../helpers/documents.js';

const inspected = (content, labels) => inspect(sourceOf(content, labels));
const hex = (digits) => Buffer.from(digits.replaceAll(' ', ''), 'hex');
const latin1 = (text) => Buffer.from(text, 'latin1');
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe('the type', () => {
  test.each([
    ['image/png', 'image', png()],
    ['image/jpeg', 'image', hex('ffd8ffe0 0010 4a46494600')],
    ['image/gif', 'image', latin1('GIF87a\x01\0\x01\0\0\0\0;')],
    ['image/webp', 'image', latin1('RIFF\x1a\0\0\0WEBPVP8L')],
    ['image/heic', 'other', latin1('\0\0\0\x18ftypheic\0\0\0\0mif1heic')],
    ['application/pdf', 'pdf', pdf()],
    ['application/pdf', 'pdf', Buffer.concat([latin1('\r\n'), pdf()])],
    [DOCX_TYPE, 'document', docx()],
    [XLSX_TYPE, 'document', xlsx()],
    ['application/zip', 'other', zip({ 'notes.txt': 'Hello' })],
    ['application/octet-stream', 'other', hex('0001 0203 0000 0000 fe04'.repeat(20))],
    ['application/octet-stream', 'other', hex('010203')],
    ['application/octet-stream', 'other', utf16('a table of numbers\0\0'.repeat(20))],
  ])('%s is known by its bytes, whatever it is called', async (type, kind, bytes) => {
    const found = await inspected(bytes, { name: 'a.csv', declaredType: 'image/png' });
    expect(found).toMatchObject({ type, kind });
    expect(found.problem).toBeUndefined();
  });

  test.each([
    ['text/csv', { name: 'STOCK.CSV', declaredType: 'application/vnd.ms-excel' }],
    ['text/markdown', { name: 'notes.md', declaredType: 'text/plain' }],
    ['text/x-python', { name: 'main.py', declaredType: 'Text/X-Python; charset=utf-8' }],
    ['application/json', { declaredType: 'application/json' }],
    ['image/svg+xml', { name: 'logo.svg' }],
    ['text/plain', { name: 'a.png', declaredType: 'image/png' }],
    ['text/plain', { name: 'a.pdf', declaredType: 'application/pdf' }],
    ['text/plain', { name: 'plan.docx', declaredType: DOCX_TYPE }],
    ['text/plain', { declaredType: 'text/csv\r\nSet-Cookie: a' }],
  ])('of text is %s when it is labelled %o', async (type, labels) => {
    expect(await inspected('words', labels)).toEqual({ type, kind: 'text', text: 'words' });
  });
});

describe('text', () => {
  const TABLE = 'name;città;price\r\nJosé;Zürich;£5\r\n';

  test.each([
    ['UTF-8', TABLE],
    ['UTF-8 with a mark', `\ufeff${TABLE}`],
    ['UTF-16', utf16(`\ufeff${TABLE}`)],
    ['UTF-16, big end first', utf16(`\ufeff${TABLE}`).swap16()],
    ['UTF-16 without a mark', utf16(TABLE)],
    ['UTF-8 with a stray NUL', TABLE.replace('price', 'pri\0ce')],
  ])('is read from %s', async (_, bytes) => {
    expect(await inspected(bytes)).toEqual({ type: 'text/plain', kind: 'text', text: TABLE });
  });

  test.each([
    ['windows-1252', latin1(`${TABLE}\x93x\x94;;3 \x80`), `${TABLE}“x”;;3 €`],
    ['shift_jis', hex('96bc914f2c93738e730a 936392862c938c8b9e0a'), '名前,都市\n田中,東京\n'],
    ['gb18030', hex('d0d5c3fb2cb3c7cad00a d5c5c8fd2cb1b1bea90a'), '姓名,城市\n张三,北京\n'],
  ])('is read from %s, which is said to be a guess', async (guessedEncoding, bytes, text) => {
    expect(await inspected(bytes)).toMatchObject({ text, guessedEncoding });
  });

  test('has its encoding guessed from an accent that comes late', async () => {
    const { text } = await inspected(latin1(`${'1,Smith\n'.repeat(50_000)}2,Renée`));
    expect(text.slice(-7)).toBe('2,Renée');
  });

  test.each(['', 'BMI,age', 'GIFTS,PRICE', 'MZ,Mozambique', '\x1b[31mred\x1b[0m', '<meta charset="koi8-r">é'])(
    '%j is not taken for anything else',
    async (text) => {
      expect(await inspected(text)).toEqual({ type: 'text/plain', kind: 'text', text });
    },
  );

  test.each([
    ['exactly at the limit', 'a'.repeat(2_000_000), 'a'.repeat(2_000_000), undefined],
    ['a pair across the limit', `${'a'.repeat(1_999_999)}😀`, 'a'.repeat(1_999_999), true],
    ['wide characters beyond what is read', `a${'語'.repeat(3 * MB)}`, `a${'語'.repeat(1_999_999)}`, true],
  ])('is cut between characters: %s', async (_, content, text, isCut) => {
    const found = await inspected(content);
    // Compared here, so that a failure does not print megabytes.
    expect([found.text === text, found.isCut]).toEqual([true, isCut]);
  });
});

describe('inspect', () => {
  test('rejects when the source fails, and the next file has none of its bytes', async () => {
    const bytes = Buffer.from('first '.repeat(1000));
    async function* read() {
      yield bytes;
      throw new Error('The database is gone.');
    }
    await expect(inspect({ size: 2 * bytes.length, read })).rejects.toThrow('The database is gone.');
    expect((await inspected('second')).text).toBe('second');
  });

  test('rejects when it is aborted while the source says nothing', async () => {
    const controller = new AbortController();
    async function* read() {
      controller.abort(new Error('Stopped.'));
      yield await new Promise(() => {});
    }
    await expect(inspect({ size: 1, read }, controller.signal)).rejects.toThrow('Stopped.');
  });

  test('gives each of many files its own text', async () => {
    const words = Array.from({ length: 30 }, (_, n) => `Number ${n}.`);
    const files = words.map((word, n) => [word, pdf([word]), docx([word])][n % 3]);
    const found = await Promise.all(files.map((file) => inspected(file)));
    expect(found.map(({ text }) => /Number.*/.exec(text)[0])).toEqual(words);
  });
});

test("one owner's many texts do not keep another owner's waiting", async () => {
  const order = [];
  const read = async function* () {
    yield Buffer.from('words');
  };
  const owners = ['ann', 'ann', 'ann', 'ann', 'bob'];
  await Promise.all(owners.map((owner) => inspect({ size: 5, owner, read }).then(() => order.push(owner))));
  expect(order.indexOf('bob')).toBeLessThan(2);
});
