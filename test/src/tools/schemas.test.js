import pino from 'pino';
import { describe, expect, test } from 'vitest';
import { guardedCheck, lenientCheck } from '../../../src/tools/schema/check.ts';
import { compileSchema } from '../../../src/tools/schema/compile.ts';
import { mendSchema } from '../../../src/tools/schema/mend.ts';
import { mendParameters } from '../../../src/tools/schema/parameters.ts';
import { translatePattern } from '../../../src/tools/schema/patterns.ts';
import { functionTool } from '../../../tools/function-tool.ts';
import { noticesIn } from '../../helpers/files.js';
import { resultsIn } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const raw = String.raw;
const object = (properties, more) => ({ type: 'object', properties, ...more });
const declare = (name, parameters) => ({ type: 'function', function: { name, parameters } });
const integer = { type: 'integer' };
const RECURSIVE = '^(a(?1)?b)$';

/** What mending reports, once the result is seen to take `good`, to refuse `bad` and to need no second mending. */
function mendAndTry(given, good, bad) {
  const before = JSON.stringify(given);
  const mended = mendSchema(given, { isLenient: true });
  const check = compileSchema(mended.schema);
  expect([check(good).valid, check(bad).valid]).toEqual([true, false]);
  expect(mendSchema(mended.schema)).toMatchObject({ dropped: [], faults: [] });
  expect(JSON.stringify(given)).toBe(before);
  return mended;
}

describe('patterns', () => {
  test.each([
    ['(?i)^ab[c-e][^x]$', 'AbDy', 'AbDX'],
    ['^a(?i:b)c$', 'aBc', 'aBC'],
    ['(?s)^a.b$', 'a\nb', 'ab'],
    ['(?m)^b$', 'a\nb\nc', 'abc'],
    ['(?x) ^ \\d+  # digits\n [ ]x $', '12 x', '12x'],
    [raw`\Aab\z`, 'ab', 'Aabz'],
    [raw`^(?P<c>\w)(?P=c)\Z`, 'aa', 'ab'],
    ["^(?'c'a)(?#note)b$", 'ab', 'b'],
    ['^[[:alpha:]_][[:digit:][:punct:]]+$', 'a1!', ':]'],
    [raw`^\p{Alnum}\p{XDigit}\p{IsLatin}\p{Greek}\pL$`, '1féλж', '1géλж'],
    [raw`^[\p{L}\_\-]+\:$`, 'é_-:', '{}:'],
    [raw`^[\w-.]+$`, 'a-.', 'a b'],
    ['^[]a]+[^]]$', ']ab', 'a]'],
    [raw`^\Qa.b\E+$`, 'a.bb', 'axb'],
    [raw`^\x{1F600}\U0001F600\e$`, '😀😀\x1b', 'x'],
    ['^(?>a+)b++c{,2}$', 'abc', 'abccc'],
    ['^{a}$', '{a}', 'a'],
    ['/^[a-c]+$/i', 'aB', 'd'],
  ])('%s keeps its meaning', (pattern, good, bad) => {
    expect(mendAndTry({ pattern }, good, bad).dropped).toEqual([]);
  });

  test.each([
    raw`^(?<y>\d{4})-\k<y>(?!x)[^\s\]-]*?\/$`,
    '^[^]*[a-z]$',
    '/api/',
    raw`\p{Lu}\u00e9|[a[]`,
    raw`^\01$`,
    '^[^&&|;]+$',
  ])('%s stays as it is', (pattern) => expect(translatePattern(pattern)).toEqual({ pattern }));

  test.each([
    RECURSIVE,
    '(a)?(?(1)b|c)',
    '[a-z&&[^b]]',
    '[a-z-[aeiou]]',
    raw`\h\R`,
    raw`\p{InGreek}`,
    raw`(?i)\x41`,
    raw`(?i)(a)\1`,
    '(*UTF8)a',
  ])('%s is only told to the model', (pattern) =>
    expect(mendSchema({ description: 'A code', pattern }, { isLenient: true })).toEqual({
      schema: { description: `A code\nMust match the pattern ${pattern}` },
      dropped: [expect.stringContaining('no equal')],
      faults: [],
    }),
  );
});

test.each([
  ["draft 4's bounds", { minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false }, 1, 0],
  ["draft 3's required", object({ a: { required: true }, b: { required: false } }), { a: 1 }, { b: 1 }],
  ["draft 3's extends", { type: 'any', extends: { divisibleBy: 2 }, disallow: 'string' }, 4, 3],
  ["draft 3's unions", { type: ['null', { type: 'string', minLength: 2 }] }, 'ab', 'a'],
  ['a tuple', { items: [integer], additionalItems: false }, [1], [1, 2]],
  ['dependencies', { dependencies: { a: 'b', b: { required: ['c'] } } }, { a: 1, b: 1, c: 1 }, { a: 1, b: 1 }],
  [
    "2019's keywords",
    { $schema: 'https://json-schema.org/draft/2019-09/schema', unevaluatedProperties: false },
    {},
    { a: 1 },
  ],
  ['a recursive reference', object({ a: { $recursiveRef: '#' } }, { $recursiveAnchor: true }), { a: {} }, { a: 1 }],
  ['nullable beside $ref', { $ref: '#/$defs/n', nullable: true, $defs: { n: integer } }, null, 'a'],
  ['nullable beside enum', { enum: ['a'], nullable: true }, null, 'b'],
  ["other languages' types", { type: ['INT', 'None', 'list'] }, null, 'a'],
  ['null for what is not set', object({ a: null }, { required: null, description: null, enum: null }), { a: 1 }, 1],
  ["PHP's empty object", object([]), {}, 1],
  ['properties by reference', object({ $ref: '#/shared' }, { shared: { a: integer } }), { a: 1 }, { a: 'a' }],
  ['a property named $ref', object({ $ref: integer, type: integer }), { $ref: 1 }, { type: 'a' }],
  ['a reference to a property', object({ 'a/b': integer, c: { $ref: '#/properties/a~1b' } }), { c: 1 }, { c: 'a' }],
  ['a pasted schema', object({ a: { $ref: '#/$defs/n', $defs: { n: integer } } }), { a: 1 }, { a: 'a' }],
  ['an anchor', { items: { $ref: '#n' }, definitions: { 'a b': { id: '#n', ...integer } } }, [1], ['a']],
  [
    'a reference by $id',
    { $id: 'https://a.example/x', items: { $ref: 'n' }, $defs: { n: { $id: 'n', ...integer } } },
    [1],
    ['a'],
  ],
  [
    'clashing ids',
    object({ a: { $id: 'same', ...integer }, b: { $id: 'same', type: 'string' } }),
    { b: 'b' },
    { b: 1 },
  ],
  ['a price', { multipleOf: 0.01 }, 19.99, 19.995],
  ['a large step', { multipleOf: 1e7 }, 3e7, 5],
  ['a small step', { multipleOf: 1e-8 }, 3e-8, 1.5e-8],
  [
    'equal branches',
    {
      oneOf: [
        { title: 'Id', ...integer },
        { title: 'Count', ...integer },
      ],
    },
    1,
    'a',
  ],
])('nothing is lost of %s', (_, schema, good, bad) => {
  expect(mendAndTry(schema, good, bad).dropped).toEqual([]);
});

const closed = (name) => object({ [name]: integer }, { additionalProperties: false, required: [name] });

test.each([
  ['a pattern under not', { type: 'string', not: { pattern: RECURSIVE } }, 'c', 1],
  ['a pattern under oneOf', { oneOf: [{ type: 'string', pattern: RECURSIVE }, { const: 'c' }] }, 'c', 1],
  [
    'a pattern behind a reference',
    { type: 'string', not: { $ref: '#/$defs/p' }, $defs: { p: { pattern: RECURSIVE } } },
    'c',
    1,
  ],
  [
    'a pattern of names',
    object({}, { patternProperties: { [RECURSIVE]: {} }, additionalProperties: false }),
    { ab: 1 },
    1,
  ],
  ['a circle through allOf', { ...integer, allOf: [{ $ref: '#' }] }, 1, 'a'],
  ['another type beside $ref', { type: 'object', $ref: '#/$defs/n', $defs: { n: integer } }, 1, {}],
  ['crossed bounds', { ...integer, minimum: 5, maximum: 1 }, 3, 'a'],
  ['values of another type', { type: 'string', enum: [1, 2] }, 1, 3],
  ["an array with its items' values", { type: 'array', enum: ['a'] }, ['a'], ['b']],
  ['a required name that is forbidden', { ...closed('a'), required: ['b'] }, { b: 1 }, { b: 1, c: 1 }],
  [
    'closed parts',
    { allOf: [{ $ref: '#/$defs/a' }, closed('b')], $defs: { a: closed('a') } },
    { a: 1, b: 1 },
    { a: 1 },
  ],
])('%s is dropped, and is no fault', (_, schema, good, bad) => {
  const { dropped, faults } = mendAndTry(schema, good, bad);
  expect([dropped.length > 0, faults]).toEqual([true, []]);
});

test.each([
  [{ type: 'thing' }, '"thing" is not a type'],
  [{ $ref: '#/$defs/gone' }, 'points to nothing'],
  [{ $ref: 'other.json' }, 'points to nothing'],
  [{ $ref: '#/properties/gone/n', $defs: { n: integer } }, 'points to nothing'],
  [{ $ref: '#/properties/odd' }, 'circle'],
  [{ enum: [] }, 'enum must be'],
  [{ anyOf: [] }, 'at least one schema'],
  [{ required: 'a' }, 'required must be'],
  [{ maxLength: -1 }, 'maxLength must be'],
  [{ pattern: '(a' }, 'not a regular expression'],
  [['a'], 'must be an object'],
])('%j is a fault, and costs only its own place', (odd, cause) => {
  const { faults } = mendAndTry(object({ odd, count: integer }), { odd: 'x' }, { count: 'x' });
  expect(faults[0]).toMatch(new RegExp(`^/properties/odd.*${cause}`));
});

test('a schema that needs no mending keeps its text', () => {
  const text = `{"type":"object","properties":{"__proto__":{"$ref":"#/$defs/n"},"b":{"default":null,"x-own":{"id":1}}},"$defs":{"n":{"type":"integer"}}}`;
  expect(JSON.stringify(mendParameters(JSON.parse(text)).schema)).toBe(text);
});

test.each([
  [{ type: 'array' }, 'must describe an object'],
  [{ $ref: '#/$defs/s', $defs: { s: { type: 'string' } } }, 'must describe an object'],
  [object({ a: false }, { required: ['a'] }), 'no value fits /a'],
  [object({ a: { minimum: 5, maximum: 1 } }, { required: ['a'] }), 'minimum is above maximum'],
  [object({ a: false }), undefined],
  [{ type: ['object', 'null'] }, undefined],
])('whether a tool with %j can be called', (schema, cause) => {
  expect(mendParameters(schema).uncallable).toEqual(cause && expect.stringContaining(cause));
});

describe('a check', () => {
  const schema = object({ word: { pattern: raw`^(\w+\s?)+$` }, count: integer });
  const endless = `${'a'.repeat(60)}!`;

  test('that would never end is refused, and the next is still exact', async () => {
    const check = guardedCheck(schema);
    await expect(check({ word: endless })).rejects.toThrow('longer than');
    expect([(await check({ word: 'a b' })).valid, (await check({ word: '!' })).valid]).toEqual([true, false]);
  });

  test('for equal items leaves the thread before it holds it up', async () => {
    const items = Array.from({ length: 30_000 }, (_, id) => ({ id }));
    await expect(guardedCheck({ uniqueItems: true })(items)).rejects.toThrow('longer than');
  });

  test("leaves such a pattern to the tool's server, and checks the rest", async () => {
    const log = [];
    const check = lenientCheck('s.t', schema, pino({}, { write: (line) => log.push(JSON.parse(line)) }));
    expect(await check({ word: endless, count: 'x' })).toEqual({ valid: false, problems: ['/count must be integer'] });
    expect(await check({ word: endless })).toMatchObject({ valid: true });
    expect(log).toMatchObject([{ tool: 's.t', unchecked: [expect.stringContaining('its patterns')] }]);
  });

  test("leaves it to the tool's server whether a letter beyond ASCII is a word's", async () => {
    const check = lenientCheck('s.t', schema, pino({ level: 'silent' }));
    expect([(await check({ word: 'Zoë' })).valid, (await check({ word: 'Zo!' })).valid]).toEqual([true, false]);
  });
});

describe("an author's own schema", () => {
  const written = object({ n: { type: 'int', minimum: 0, exclusiveMinimum: true, required: true } });
  const mended = object({ n: { type: 'integer', exclusiveMinimum: 0 } }, { required: ['n'] });

  test('is mended for a function, and a fault stops the start', () => {
    expect(functionTool({ name: 'f', parameters: written }).parameters).toEqual(mended);
    expect(() => functionTool({ name: 'f', parameters: object({ n: { type: 'thing' } }) })).toThrow(
      '"f" cannot be used: /properties/n: "thing" is not a type',
    );
  });

  test('is mended for a client tool, and one that can never be called is not offered', async () => {
    const { api, model } = await world([{ calls: [call('count', { n: 0 })] }, { text: 'ok' }]);
    const run = await api.chat({ tools: [declare('count', written), declare('never', { type: 'string' })] });
    expect(resultsIn(run.steps)[0].content).toContain('/n must be > 0');
    expect(model.requests[0].body.tools.map((tool) => tool.function ?? tool)).toMatchObject([{ name: 'count' }]);
    expect(model.sent(0)).toContain('"exclusiveMinimum":0');
    expect(JSON.stringify(noticesIn(run.steps))).toContain('The tool never is left out');
  });

  test.each([
    ['a pattern that only JavaScript reads so', { pattern: raw`^\h+$` }, 'h', '!'],
    ['closed parts', { allOf: [closed('a'), object({ b: {} })] }, { a: 1 }, { a: 1, admin: true }],
    ['crossed bounds', { minimum: 5, maximum: 1 }, 'a', 1e9],
    ['a discriminator', { oneOf: [{ minimum: 0 }, { maximum: 9 }], discriminator: { propertyName: 'a' } }, 10, 5],
    ["draft 7's own schema", { $ref: 'http://json-schema.org/draft-07/schema#' }, { type: 'null' }, { type: 5 }],
    ["2020's own schema", { $ref: 'https://json-schema.org/draft/2020-12/schema' }, { type: 'null' }, { type: 5 }],
    ['infinite bounds', { ...integer, minimum: -Infinity, maximum: Infinity }, 1, 'a'],
    ['words of its own', { ...integer, deprecated: 'soon', extends: 'Base', disallow: ['robots'] }, 1, 'a'],
  ])('with %s starts, and is not loosened', async (_, x, good, bad) => {
    const { validate } = functionTool({ name: 'f', parameters: object({ x }) });
    expect([(await validate({ x: good })).valid, (await validate({ x: bad })).valid]).toEqual([true, false]);
  });

  const $schema = 'http://json-schema.org/draft-07/schema#';

  test.each([
    { prefixItems: 5 },
    { prefixItems: [{ type: 'thing' }] },
    { minContains: 'one' },
    { dependentRequired: { a: 'b' } },
    { dependentSchemas: 5 },
    { unevaluatedProperties: 5 },
    { $dynamicRef: '#nowhere' },
  ])('with %j starts only under an earlier draft, with a warning, and is not loosened', async (newer) => {
    const log = [];
    const logger = pino({}, { write: (line) => log.push(line) });
    const parameters = object({ x: { not: { type: 'string', ...newer } } });
    const { validate } = functionTool({ name: 'f', parameters: { $schema, ...parameters } }, logger);
    expect([(await validate({ x: 1 })).valid, (await validate({ x: 'a' })).valid]).toEqual([true, false]);
    expect(log).toEqual([expect.stringContaining('newer than draft 7')]);
    expect(() => functionTool({ name: 'f', parameters })).toThrow('/properties/x/not');
  });

  test("of an earlier draft is refused only for a fault in that draft's keywords", async () => {
    const { api } = await world([{ text: '{}' }]);
    const ask = (x) =>
      api.post('/chat', { message: 'Hello', stream: false, response_schema: object({ x }, { $schema }) });
    expect((await ask({ prefixItems: 5 })).status).toBe(200);
    expect((await ask({ prefixItems: 5, minItems: 'one' })).status).toBe(400);
  });

  test('is refused where a part of it could not be checked', async () => {
    const parameters = object({ x: { pattern: RECURSIVE } });
    expect(() => functionTool({ name: 'f', parameters })).toThrow('/properties/x: the pattern');
    const { api } = await world([]);
    const circle = { allOf: [{ $ref: '#' }] };
    for (const request of [
      { response_schema: parameters },
      { response_schema: circle },
      { tools: [declare('f', parameters)] },
    ]) {
      const response = await api.post('/chat', { message: 'Hello', ...request });
      expect([response.status, JSON.stringify(response.body)]).toEqual([400, expect.stringMatching(/no equal|circle/)]);
    }
  });

  test('that lets no call pass is kept from the model, and the config that names it still works', async () => {
    const parameters = object({ a: false }, { required: ['a'] });
    const { api, model } = await world([{ text: 'ok' }], {
      tools: [spyTool('never', { parameters }).tool, spyTool('fine').tool],
      httpTools: [{ name: 'nor', url: 'http://127.0.0.1:1/', parameters }],
      toolPolicy: { never: { approval: true } },
      agents: { helper: { tools: ['never', 'nor', 'fine'] } },
    });
    await api.chat({ agent: 'helper' });
    await api.chat({ tools: ['never', 'nor', 'fine'] });
    expect(model.requests.map(({ body }) => body.tools.map((tool) => tool.function.name))).toEqual([
      ['fine'],
      ['fine'],
    ]);
    expect((await api.get('/tools')).data.map(({ name }) => name)).toEqual(['calculator', 'current_time', 'fine']);
  });

  test('is mended for an answer', async () => {
    const { api, model } = await world([{ text: '{"n":0}' }, { text: '{"n":1}' }]);
    expect((await api.chat({ response_schema: written })).output).toEqual({ n: 1 });
    expect(model.sent(0)).toContain(JSON.stringify(JSON.stringify(mended)).slice(1, -1));
  });
});
