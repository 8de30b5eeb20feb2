const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Text as editors and shells save it: UTF-8, or UTF-16 with a byte-order mark. `undefined` for any other bytes. */
export function decodeText(bytes: Uint8Array): string | undefined {
  try {
    if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
    if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
    return utf8.decode(bytes);
  } catch {
    return undefined;
  }
}
