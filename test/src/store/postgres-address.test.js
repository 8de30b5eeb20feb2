import { expect, test } from 'vitest';
import { readAddress } from '../../../src/store/postgres/address.ts';

test.each([
  'postgres://app:se@cret@db.example/chat',
  'postgresql://app.project:se%2Fcret@db.example:6543/postgres?pgbouncer=true',
  'postgres://db.example:5432/chat?user=app@server&password=secret',
  'postgres://app:secret@/chat?host=/cloudsql/project:region:db',
  'postgres://app:secret@[::1]:5432/chat',
  'postgres:///chat',
])('%s is passed on', (url) => {
  expect(readAddress(url).connectionStrings[0].slice(0, url.length)).toBe(url);
});

test.each([
  ['postgres://app:SE/CRET@db.example/chat', /%2F/],
  ['postgres://app:123#SECRET@db.example/chat', /%23/],
  ['postgres://app:?SECRET@db.example/chat', /%3F/],
  ['postgres://app:SE/CRET==@db.example/chat', /%2F/],
  ['postgres://app:SECRET@one.example:5432,two.example:5432/chat', /one host/],
  ['postgres://app:SECRET@db.example/chat?sslmode=required', /sslmode must be/],
  [`postgres://app:SECRET@db.example/chat?schema=${'é'.repeat(32)}`, /63 bytes/],
])('%s is refused, and its password is not shown', (url, message) => {
  expect(() => readAddress(url)).toThrow(message);
  expect(() => readAddress(url)).not.toThrow(/CRET/);
});

test('PGSSLMODE holds where the address does not say', () => {
  const modesOf = (ending) =>
    readAddress(`postgres://db.example/chat${ending}`, 'verify-full').connectionStrings.map((url) =>
      new URL(url).searchParams.getAll('sslmode').at(-1),
    );
  expect([modesOf(''), modesOf('?sslmode=disable')]).toEqual([['verify-full'], ['disable']]);
});
