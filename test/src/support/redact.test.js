import { randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { redactor } from '../../../src/support/redact.ts';

const inJson = (text) => JSON.stringify(text).slice(1, -1);
const asUnit = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

test.each([
  ['itself', (text) => text],
  ['JSON', inJson],
  ['JSON in JSON in JSON', (text) => inJson(inJson(inJson(text)))],
  ["Python's and Go's JSON", (text) => inJson(text).replace(/[^ -~]|[<>&]/g, asUnit)],
  ["PHP's JSON", (text) => inJson(text).replaceAll('/', '\\/')],
  ['a URL', encodeURIComponent],
  ['a URL in a URL', (text) => encodeURIComponent(encodeURIComponent(text))],
  ['a form', (text) => `${new URLSearchParams({ '': text })}`.slice(1).replace(/%../g, (byte) => byte.toLowerCase())],
  ['HTML', (text) => text.replaceAll('&', '&amp;').replaceAll('"', '&quot;').replaceAll("'", '&#x27;')],
])('any secret is found as %s spells it', (_, encode) => {
  const unit = fc.constantFrom(...'aZ09 "\'\\/&<%+=$.*([\n\té😀');
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 30, size: 'max' }), (middle) => {
      const secret = `key${middle}end`;
      expect(redactor([secret], '#')(`a ${encode(secret)}, b`)).toBe('a #, b');
    }),
  );
});

test('a secret that holds another goes whole, and a text that is only like one stays', () => {
  expect(redactor(['key/', 'key/1 and more'], '$&')('key/1 and more, key/, key-')).toBe('$&, $&, key-');
});

test('a key of many lines is found when it is indented or printed line by line', () => {
  const key = `-----BEGIN KEY-----\n${'Ab+/'.repeat(16)}\n${'Cd9='.repeat(16)}\n-----END KEY-----`;
  const redact = redactor([key], '#');
  expect(redact(key.replaceAll('\n', '\r\n  '))).toBe('-----BEGIN KEY-----\r\n  #\r\n  #\r\n  -----END KEY-----');
  expect(redact(inspect({ key }))).not.toMatch(/Ab|Cd/);
});

test('neither a huge secret nor a text of backslashes is too much', () => {
  const huge = randomBytes(45_000).toString('base64');
  const slashes = '\\'.repeat(20_000);
  expect(redactor([huge, '\\\\\\\\"\\\\x'], '#')(huge + slashes).replace(/^#+/, '')).toBe(slashes);
});
