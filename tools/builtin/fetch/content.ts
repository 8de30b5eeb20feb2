export type Kind = 'html' | 'text' | 'binary';

const SNIFFED_BYTES = 4096;
const BOMS = Object.entries({ efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' });
const IN_HEADER = /;\s*charset\s*=\s*["']?([\w:.-]+)/i;
const IN_META = /<meta\s[^<>]*?charset\s*=\s*["']?([\w:.-]+)/i;
const IN_XML = /^<\?xml\s[^<>]*?encoding\s*=\s*["']([\w:.-]+)/;

const startOf = (bytes: Buffer) => bytes.toString('latin1', 0, SNIFFED_BYTES);
const bomOf = (bytes: Buffer) => BOMS.find(([mark]) => bytes.toString('hex', 0, 3).startsWith(mark))?.[1];

export const mediaTypeOf = (contentType: string) => contentType.split(';', 1).join('').trim().toLowerCase();

/** `undefined` where the type says nothing, and the bytes must tell. */
export function kindOfType(type: string): Kind | undefined {
  if (type === '' || type === 'application/octet-stream') return undefined;
  if (type === 'text/html' || type === 'application/xhtml+xml') return 'html';
  return /^text\/|[/+-](json|ndjson|jsonl|xml|yaml|toml|javascript|sql|sh)$/.test(type) ? 'text' : 'binary';
}

export function kindOfBytes(bytes: Buffer): Kind {
  const start = startOf(bytes);
  if (start.startsWith('%PDF-') || (start.includes('\0') && !bomOf(bytes))) return 'binary';
  return /^\s*<(!doctype html|html|head|body)\b/i.test(start) ? 'html' : 'text';
}

/** In a browser's order: the byte-order mark, the header, the document's own word, and then a guess. */
export function decodePage(bytes: Buffer, contentType: string, kind: Kind): string {
  const start = startOf(bytes).replace(/<!--.*?-->/gs, '');
  const inDocument = (kind === 'html' ? IN_META.exec(start) : null) ?? IN_XML.exec(start);
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  const labels = [bomOf(bytes), IN_HEADER.exec(contentType)?.[1], inDocument?.[1]?.replace(/^utf-16.*/i, 'utf-8')];
  for (const label of labels) {
    const text = label && decode(bytes, label);
    if (text) return text;
  }
  return decode(bytes, 'utf-8', true) ?? decode(bytes, 'windows-1252') ?? '';
}

function decode(bytes: Buffer, label: string, fatal = false): string | undefined {
  try {
    // `stream` drops a character that the size limit split. Without it, some Node releases also misread windows-1252.
    return new TextDecoder(label, { fatal }).decode(bytes, { stream: true });
  } catch {
    return undefined;
  }
}
