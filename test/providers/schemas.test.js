import { describe, expect, test } from 'vitest';
import { connect, tool } from '../helpers/provider-calls.js';
import { DIALECTS } from '../helpers/scripted-provider.js';

const string = { type: 'string' };
const object = (properties, rest) => ({ type: 'object', properties, ...rest });
const TREE = object(
  { tree: { $ref: '#/definitions/node' } },
  { definitions: { node: object({ children: { type: 'array', items: { $ref: '#/definitions/node' } } }) } },
);

async function adapted(kind, parameters) {
  const { ask, lastBody } = await connect(kind);
  const original = structuredClone(parameters);
  const { ignored } = await ask({ tools: [tool('work', parameters)] });
  expect(parameters).toEqual(original);
  const [sent] = lastBody().tools;
  return { schema: sent.input_schema ?? sent.parameters ?? sent.function.parameters, ignored };
}

describe.each(DIALECTS)('%s', (dialect) => {
  test('a choice at the root becomes one object', async () => {
    const byId = object(
      { kind: { const: 'id' }, id: string },
      { required: ['kind', 'id'], additionalProperties: false },
    );
    const byName = object({ kind: { const: 'name' }, name: string }, { required: ['kind', 'name'] });
    const kind = { anyOf: [{ const: 'id' }, { const: 'name' }] };
    expect(await adapted(dialect, { oneOf: [{ $ref: '#/$defs/byId' }, byName], $defs: { byId } })).toEqual({
      schema: object({ kind, id: string, name: string }, { required: ['kind'] }),
      ignored: [],
    });
  });

  test('allOf at the root requires what any part requires', async () => {
    const allOf = [object({ a: string }, { required: ['a'] }), object({ b: string }, { required: ['b'] })];
    expect((await adapted(dialect, { allOf })).schema).toEqual(
      object({ a: string, b: string }, { required: ['a', 'b'] }),
    );
  });

  test('recursion is kept', async () => {
    const node = { $ref: '#/$defs/node_0' };
    expect(await adapted(dialect, TREE)).toEqual({
      schema: object({ tree: node }, { $defs: { node_0: object({ children: { type: 'array', items: node } }) } }),
      ignored: [],
    });
  });

  test('arrays get items, and nonstandard keywords go while properties of those names stay', async () => {
    const properties = {
      list: { type: 'array' },
      example: { ...string, nullable: true, example: 'x', required: true },
    };
    const { schema } = await adapted(dialect, object(properties, { $schema: 'draft', 'x-order': 1 }));
    expect(schema).toEqual(object({ list: { type: 'array', items: {} }, example: { type: ['string', 'null'] } }));
  });
});

test('Gemini gets its subset', async () => {
  const properties = {
    mode: { const: 'fast' },
    note: { anyOf: [{ $ref: '#/$defs/text' }, { type: 'null' }] },
    level: { type: 'integer', enum: [1, 2], exclusiveMinimum: 0 },
  };
  const rest = { $defs: { text: string }, additionalProperties: false, required: ['mode', 'missing'] };
  expect((await adapted('gemini', object(properties, rest))).schema).toEqual(
    object(
      {
        mode: { type: 'string', enum: ['fast'] },
        note: { type: 'string', nullable: true },
        level: { type: 'integer', description: 'One of: [1,2]' },
      },
      { required: ['mode'] },
    ),
  );
});

test('for Gemini, recursion is cut and the tool is named', async () => {
  expect(await adapted('gemini', TREE)).toEqual({
    schema: object({ tree: object({ children: { type: 'array', items: { type: 'object' } } }) }),
    ignored: ['tools.work'],
  });
});

function doubling(wrap) {
  const level = (depth) => [`d${depth}`, depth === 25 ? {} : wrap({ $ref: `#/$defs/d${depth + 1}` })];
  return { $ref: '#/$defs/d0', $defs: Object.fromEntries(Array.from({ length: 26 }, (_, depth) => level(depth))) };
}

test.each([
  ['is no object', 'chat', string],
  ['refers to another document', 'chat', { $ref: 'other.json' }],
  ['refers only to itself', 'anthropic', { $ref: '#' }],
  ['is nested very deeply', 'responses', Array.from({ length: 100 }).reduce((inner) => object({ inner }), string)],
  ['doubles at every level of its root', 'chat', doubling((next) => ({ anyOf: [next, next] }))],
  ['doubles at every level when written out', 'gemini', doubling((next) => object({ a: next, b: next }))],
])('a schema that %s becomes an open object, and is named', async (_, kind, parameters) => {
  expect(await adapted(kind, parameters)).toEqual({ schema: object({}), ignored: ['tools.work'] });
});

test('property names that Anthropic refuses move into the description', async () => {
  const properties = { id: string, 'filter[name]': string, $top: string };
  const rest = { required: ['id', '$top'], additionalProperties: false };
  const { schema } = await adapted('anthropic', object(properties, rest));
  const description = expect.stringContaining('"filter[name]" (optional): {"type":"string"}\n"$top" (required)');
  expect(schema).toEqual(object({ id: string }, { required: ['id'], additionalProperties: true, description }));
});
