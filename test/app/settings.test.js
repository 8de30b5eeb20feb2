import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readSettings, settingsSchema } from '../../app/settings.ts';

test('every setting is documented', () => {
  const manual = readFileSync(new URL('../../docs/reference/configuration.md', import.meta.url), 'utf8');
  expect(Object.keys(settingsSchema.shape).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

const KEYS = [
  { owner: 'ann', key: 'k1' },
  { owner: 'bob', key: 'k:2' },
];

test.each([
  [{ API_KEYS: '"ann:k1,bob:k:2"' }, { API_KEYS: KEYS }],
  [{ API_KEYS: `'ann:"k1", "bob:k:2"'\r` }, { API_KEYS: KEYS }],
  [{ JWT_SECRET: `"it's a secret"` }, { JWT_SECRET: "it's a secret" }],
  [
    { PORT: '"80"', HOST: '""', CHAT_PAGE: "'False'" },
    { PORT: 80, HOST: '127.0.0.1', CHAT_PAGE: false },
  ],
  [
    { LOG_LEVEL: 'INFO', STREAM_MODE: 'Snapshot' },
    { LOG_LEVEL: 'info', STREAM_MODE: 'snapshot' },
  ],
  [
    { LOG_LEVEL: 'WARNING', BUILTIN_TOOLS: 'Calculator' },
    { LOG_LEVEL: 'warn', BUILTIN_TOOLS: ['calculator'] },
  ],
  [{ BUILTIN_TOOLS: '""', ANOTHER_PROGRAMS: '$(date)' }, { BUILTIN_TOOLS: [] }],
])('%j is read as it was meant', (env, meant) => {
  expect(readSettings(env)).toMatchObject(meant);
});

const reference = (inner) => `$\{${inner}}`;

test.each([
  reference('HUSH'),
  `"${reference('HUSH')}"`,
  `v2-${reference('HUSH:-none')}`,
  reference('HUSH:?set it'),
  reference('{secrets.HUSH}'),
  '{{.Values.hush}}',
  '$HUSH',
  'v2-$HUSH_KEY',
  '$env:HUSH',
  '$(HUSH)',
  'v2-$(cat /run/hush)',
  '`hush`',
  '%HUSH%',
])('%s never becomes a secret', (value) => {
  for (const env of [{ JWT_SECRET: value }, { API_KEYS: `ann:k1,bob:${value}` }]) {
    expect(() => readSettings(env)).toThrow(new RegExp(`^${Object.keys(env)}.*nothing has filled in`));
    expect(() => readSettings(env)).not.toThrow(/hush/i);
  }
});

test.each([
  [{ JWT_SECRET: '"abc" # from the vault' }, 'JWT_SECRET: ends in a comment'],
  [{ JWT_SECRET: ' # set me' }, 'JWT_SECRET: ends in a comment'],
  [{ JWT_SECRET: '"the first line' }, 'JWT_SECRET: starts with a quotation mark'],
  [{ JWT_SECRET: '\\"abc\\"' }, 'JWT_SECRET: starts with a quotation mark'],
  [{ API_KEYS: 'ann:“k1”' }, 'API_KEYS[0]: starts with a quotation mark'],
  [{ API_KEYS: 'ann:""' }, 'API_KEYS[0]: must be owner:key'],
  [{ DATABASE_URL: `postgres://app:${reference('PASSWORD')}@db/app` }, 'DATABASE_URL: holds a reference'],
  [{ JWT_SECRET: 'abc', JWT_AUDIENCE_CLAIM: 'azp' }, 'JWT_AUDIENCE_CLAIM needs JWT_AUDIENCE'],
])('%j is refused: %s', (env, message) => {
  expect(() => readSettings(env)).toThrow(message);
});

test.each([
  ['"correct horse # battery"', 'correct horse # battery'],
  [`"'tis a secret"`, "'tis a secret"],
])('inside its quotes, %s has no comment and no stray quote', (JWT_SECRET, expected) => {
  expect(readSettings({ JWT_SECRET }).JWT_SECRET).toBe(expected);
});

test.each(['x$9(a)#b%c%d{e}', '$2b$10$N9qo8uLOickgx2ZMRZoMye', '#a$Bc$(x9!)"', "o'k$", '$aB3dE'])(
  'the password %s is taken as it is',
  (JWT_SECRET) => expect(readSettings({ JWT_SECRET }).JWT_SECRET).toBe(JWT_SECRET),
);
