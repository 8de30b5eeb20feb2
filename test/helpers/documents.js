// Small but real files of each format. Every builder returns a Buffer.

import { constants, crc32, deflateRawSync, deflateSync } from 'node:zlib';

export const MB = 1024 * 1024;

const OOXML = 'http://schemas.openxmlformats.org';
const OFFICE_TYPE = 'application/vnd.openxmlformats-officedocument';
export const DOCX_TYPE = `${OFFICE_TYPE}.wordprocessingml.document`;
export const XLSX_TYPE = `${OFFICE_TYPE}.spreadsheetml.sheet`;

const join = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
const escapeXml = (text) => text.replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const littleEndian = (size, value) => Buffer.from(Array.from({ length: size }, (_, at) => value >>> (8 * at)));
const u16 = (value) => littleEndian(2, value);
const u32 = (value) => littleEndian(4, value);

/** What `inspect` takes, in pieces as the store gives them. */
export function sourceOf(content, labels = {}) {
  const bytes = Buffer.from(content);
  async function* read() {
    for (let at = 0; at < bytes.length; at += MB / 4) yield bytes.subarray(at, at + MB / 4);
  }
  return { size: bytes.length, ...labels, read };
}

/** One grey pixel. Each shade gives other bytes. */
export function png(shade = 0) {
  const chunk = (type, data) => join(u32(data.length).reverse(), type, data, u32(crc32(join(type, data))).reverse());
  return join(
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', Buffer.from([0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0])),
    chunk('IDAT', deflateSync(Buffer.from([0, shade]))),
    chunk('IEND', Buffer.alloc(0)),
  );
}

/**
 * A page for each text, in which a newline starts a line. An empty text gives a page without any, like a scan's.
 * Beyond ASCII it takes Japanese. `padding` makes the file that many bytes larger.
 */
export function pdf(pagesOfText = ['Hello'], { padding = 0, hasPassword = false } = {}) {
  const show = (line) =>
    /^[ -~]*$/.test(line)
      ? `/Latin 10 Tf (${line.replace(/[\\()]/g, '\\$&')}) Tj T*`
      : `/Japanese 10 Tf <${Buffer.from(line, 'utf16le').swap16().toString('hex')}> Tj T*`;
  const contents = pagesOfText.map((text) => stream(`BT 12 TL 50 750 Td ${text.split('\n').map(show).join(' ')} ET`));
  const secret = `<${'ab'.repeat(32)}>`;
  return pdfOf(contents, {
    more: [stream(Buffer.alloc(padding, 'padding '))],
    trailer: hasPassword
      ? `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${secret} /U ${secret} >>`
      : '',
  });
}

/** A PDF whose one page unpacks to that many megabytes. */
export const pdfBomb = (megabytes = 500) =>
  pdfOf([stream(join(Buffer.from([0x78, 0x9c]), deflatedSpaces(megabytes)), '/Filter /FlateDecode')]);

/** A small PDF that takes hours to read: each of its pages draws the same megabytes of nothing. */
export const slowPdf = () =>
  pdfOf(Array(5000).fill('null'), {
    page: '/Contents 3 0 R',
    more: [stream(deflateSync(Buffer.alloc(20 * MB, 'q Q ')), '/Filter /FlateDecode')],
  });

/** Objects 1 and 2 are the catalogue and the list of pages, and those of `more` are numbered from 3. */
export function pdfOf(contents, { more = [], catalog = '', page = '', trailer = '' } = {}) {
  const pageAt = (index) => 3 + more.length + 2 * index;
  const fonts = `/Latin << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>
    /Japanese << /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<<
      /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3
      /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >>`;
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R ${catalog} >>`,
    `<< /Type /Pages /Count ${contents.length} /Kids [${contents.map((_, index) => `${pageAt(index)} 0 R`).join(' ')}]
      /MediaBox [0 0 612 792] /Resources << /Font << ${fonts} >> >> >>`,
    ...more,
    ...contents.flatMap((content, index) => [
      `<< /Type /Page /Parent 2 0 R /Contents ${pageAt(index) + 1} 0 R ${page} >>`,
      content,
    ]),
  ].map((body, index) => join(`${index + 1} 0 obj\n`, body, '\nendobj\n'));

  const header = '%PDF-1.4\n';
  let offset = header.length;
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const object of objects) {
    table += `${String(offset).padStart(10, '0')} 00000 n \n`;
    offset += object.length;
  }
  const end = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${offset}\n%%EOF\n`;
  return join(header, objects, table, end);
}

export const stream = (data, entries = '') =>
  join(`<< /Length ${Buffer.byteLength(data)} ${entries} >>\nstream\n`, data, '\nendstream');

/** Each block is a paragraph's text, or a table as a list of rows. */
export function docx(blocks = ['Hello'], moreEntries = {}) {
  const paragraph = (text) => `<w:p><w:r><w:t xml:space="preserve">${escapeXml(text)}</w:t></w:r></w:p>`;
  const row = (cells) => `<w:tr>${cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join('')}</w:tr>`;
  const body = blocks.map((block) =>
    Array.isArray(block) ? `<w:tbl>${block.map(row).join('')}</w:tbl>` : paragraph(block),
  );
  return officeZip('word/document.xml', DOCX_TYPE, {
    'word/document.xml': `<w:document xmlns:w="${OOXML}/wordprocessingml/2006/main"><w:body>${body.join('')}</w:body></w:document>`,
    ...moreEntries,
  });
}

/** `sheets` has each sheet's rows by its name. A cell is a string, a number, null, or `{ value, format, formula }`. */
export function xlsx(sheets = { Sheet1: [['Hello']] }, moreEntries = {}) {
  const namespace = `xmlns="${OOXML}/spreadsheetml/2006/main"`;
  const formats = ['General'];
  const cell = (content, address) => {
    if (content === null) return '';
    if (typeof content === 'string') return `<c r="${address}" t="inlineStr"><is><t>${escapeXml(content)}</t></is></c>`;
    const { value = content, format, formula } = content;
    const style = format ? formats.push(format) - 1 : 0;
    return `<c r="${address}" s="${style}">${formula ? `<f>${escapeXml(formula)}</f>` : ''}<v>${value}</v></c>`;
  };
  const row = (cells, y) =>
    `<row r="${y + 1}">${cells.map((each, x) => cell(each, String.fromCharCode(65 + x) + (y + 1))).join('')}</row>`;
  const names = Object.keys(sheets);
  const paths = names.map((_, n) => `worksheets/sheet${n + 1}.xml`);
  const worksheets = Object.values(sheets).map((rows, n) => [
    `xl/${paths[n]}`,
    `<worksheet ${namespace}><sheetData>${rows.map(row).join('')}</sheetData></worksheet>`,
  ]);
  return officeZip('xl/workbook.xml', XLSX_TYPE, {
    'xl/workbook.xml': `<workbook ${namespace} xmlns:r="${OOXML}/officeDocument/2006/relationships"><sheets>
      ${names.map((name, n) => `<sheet name="${escapeXml(name)}" sheetId="${n + 1}" r:id="rId${n}"/>`).join('')}
      </sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': relationships([
      ...paths.map((path) => ['worksheet', path]),
      ['styles', 'styles.xml'],
    ]),
    'xl/styles.xml': `<styleSheet ${namespace}>
      <numFmts>${formats.map((code, n) => `<numFmt numFmtId="${164 + n}" formatCode="${escapeXml(code)}"/>`).join('')}</numFmts>
      <cellXfs>${formats.map((_, n) => `<xf numFmtId="${164 + n}"/>`).join('')}</cellXfs></styleSheet>`,
    ...Object.fromEntries(worksheets),
    ...moreEntries,
  });
}

/** A DOCX of about a thousandth of what it unpacks to. Its headers say `claimedSize`. */
export const zipBomb = (megabytes = 500, claimedSize = 1000) =>
  docx([], { 'word/document.xml': { deflated: deflatedSpaces(megabytes), size: claimedSize } });

/** What Word makes of a document with a password: a compound file, of which this has only the directory. */
export function protectedDocx() {
  const [NONE, END, TABLE] = [-1, -2, -3];
  const sector = (content, fill = 0) => join(content, Buffer.alloc(512 - content.length, fill));
  const entry = (name, type, { right = NONE, child = NONE }) =>
    join(
      Buffer.from(name.padEnd(32, '\0'), 'utf16le'),
      u16(2 * name.length + 2),
      Buffer.from([type, 1]),
      [NONE, right, child].map(u32),
      Buffer.alloc(36),
      [END, 0, 0].map(u32),
    );
  const header = join(
    Buffer.from('d0cf11e0a1b11ae1', 'hex'),
    Buffer.alloc(16),
    [0x3e, 3, 0xfffe, 9, 6, 0, 0, 0].map(u16),
    [0, 1, 1, 0, 4096, END, 0, END, 0, 0].map(u32),
  );
  const directory = join(
    entry('Root Entry', 5, { child: 1 }),
    entry('EncryptionInfo', 2, { right: 2 }),
    entry('EncryptedPackage', 2, {}),
  );
  return join(sector(header, 0xff), sector(join([TABLE, END].map(u32)), 0xff), sector(directory));
}

/** `entries` has each file's content by its path. */
export function zip(entries) {
  const files = [];
  const directory = [];
  let offset = 0;
  for (const [path, content] of Object.entries(entries)) {
    const {
      deflated,
      size,
      crc = 0,
    } = content.deflated
      ? content
      : { deflated: deflateRawSync(content), size: Buffer.byteLength(content), crc: crc32(content) };
    const sizes = [crc, deflated.length, size].map(u32);
    const fields = join([20, 0, 8, 0, 33].map(u16), sizes, u16(Buffer.byteLength(path)), u16(0));
    directory.push(join('PK\x01\x02', u16(20), fields, Buffer.alloc(10), u32(offset), path));
    files.push(join('PK\x03\x04', fields, path, deflated));
    offset += files.at(-1).length;
  }
  const counts = [0, 0, files.length, files.length].map(u16);
  return join(files, directory, 'PK\x05\x06', counts, u32(join(directory).length), u32(offset), u16(0));
}

function officeZip(mainPath, type, entries) {
  return zip({
    '[Content_Types].xml': `<Types xmlns="${OOXML}/package/2006/content-types">
      <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
      <Default Extension="xml" ContentType="application/xml"/>
      <Override PartName="/${mainPath}" ContentType="${type}.main+xml"/></Types>`,
    '_rels/.rels': relationships([['officeDocument', mainPath]]),
    ...entries,
  });
}

function relationships(links) {
  const link = ([type, target], n) =>
    `<Relationship Id="rId${n}" Type="${OOXML}/officeDocument/2006/relationships/${type}" Target="${target}"/>`;
  return `<Relationships xmlns="${OOXML}/package/2006/relationships">${links.map(link).join('')}</Relationships>`;
}

/** A flushed block can be repeated, so only one megabyte is ever compressed. */
function deflatedSpaces(megabytes) {
  const block = deflateRawSync(Buffer.alloc(MB, ' '), { finishFlush: constants.Z_FULL_FLUSH });
  return join(Array(megabytes).fill(block), deflateRawSync(''));
}
