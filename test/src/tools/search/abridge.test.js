import { expect, test } from 'vitest';
import { abridge } from '../../../../src/tools/search/abridge.ts';

const object = (properties, required = []) => ({ type: 'object', properties, required });
const named = (count, make) => Object.fromEntries(Array.from({ length: count }, (_, n) => make(n)));
const sizeOf = (value) => JSON.stringify(value).length;

const kind = (n) =>
  object(
    named(12, (at) => [`field/${n}~${at}`, { type: 'string', description: 'Words. '.repeat(40), enum: [`v${at}`] }]),
  );
const LARGE = {
  ...object({ body: { $ref: '#/$defs/Body', description: 'What to send' }, id: { type: 'integer' } }, ['id']),
  $defs: {
    Body: object({
      parts: { type: 'array', items: { oneOf: Array.from({ length: 40 }, (_, n) => ({ $ref: `#/$defs/Kind${n}` })) } },
      'a/b~c': object({ inner: kind('inline') }),
      parent: { $ref: '#/$defs/Body' },
    }),
    ...named(40, (n) => [`Kind${n}`, kind(n)]),
  },
};

test('a definition is written out whatever its name', () => {
  const schema = {
    ...object({ a: { $ref: '#/$defs/Page%5BItem%5D' } }),
    $defs: { 'Page[Item]': { type: 'string' }, ...LARGE.$defs },
  };
  expect(abridge(schema, '#', 2000).schema.properties).toEqual({ a: { type: 'string' } });
});

test('a schema that fits is left as it is', () => {
  const schema = { ...object({ a: { $ref: '#/$defs/A' } }), $defs: { A: { type: 'string', title: 'A' } } };
  expect(abridge(schema, '#', 200)).toEqual({ schema, isWhole: true });
});

test('a large one keeps its outer parts', () => {
  const { schema, isWhole } = abridge(LARGE, '#', 700);
  expect([sizeOf(LARGE) > 143_000, isWhole]).toEqual([true, false]);
  expect(schema).toMatchObject({
    required: ['id'],
    properties: {
      id: { type: 'integer' },
      body: { description: 'What to send', properties: { parent: { more: '#/$defs/Body' } } },
    },
  });
});

test.each([3000, 16_000])('every part is reached by following pointers, in %i characters at a time', (room) => {
  const pointers = new Set(['#']);
  const fields = new Set();
  for (const pointer of pointers) {
    const json = JSON.stringify(abridge(LARGE, pointer, room).schema);
    expect(json.length).toBeLessThanOrEqual(room + 2);
    for (const [, more] of json.matchAll(/"more":"([^"]+)"/g)) pointers.add(more);
    for (const [, field] of json.matchAll(/"(field\/[^"]+)":\{[^{}]*"enum"/g)) fields.add(field);
  }
  expect(fields.size).toBe(41 * 12);
});

test('descriptions go before properties do, and the required ones come first', () => {
  const schema = object(
    named(50, (n) => [`p${n}`, { type: 'string', description: 'x'.repeat(100) }]),
    ['p49'],
  );
  const { properties } = JSON.parse(JSON.stringify(abridge(schema, '#', 2000).schema));
  expect([Object.keys(properties).length, Object.entries(properties)[0]]).toEqual([50, ['p49', { type: 'string' }]]);
});

test('references that go in a circle, or nowhere, stay references', () => {
  const properties = { loop: { $ref: '#/$defs/A' }, lost: { $ref: '#/nowhere' }, any: true };
  const schema = { ...object(properties), $defs: { A: { $ref: '#/$defs/A' }, unused: kind(0) } };
  expect(abridge(schema, '#', 500).schema).toEqual(object(properties));
});
