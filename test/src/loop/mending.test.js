import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { mendTypes } from '../../../src/loop/calls/mend-types.ts';
import { parseArguments } from '../../../src/loop/calls/parse-arguments.ts';
import { parseExact } from '../../../src/support/exact-json.ts';
import { resultsIn, visible } from '../../helpers/stream.js';
import { runCalls } from '../../helpers/tool-calls.js';
import { call, spyTool } from '../../helpers/tools.js';
import { folder, scriptedModel, serve, world } from '../../helpers/world.js';

const [integer, string, boolean] = ['integer', 'string', 'boolean'].map((type) => ({ type }));
const object = (properties, required = []) => ({ type: 'object', properties, required });
const list = (items) => ({ type: 'array', items });
const mend = (json, parameters) => mendTypes(parseExact(json), { name: 'find', parameters }, json);

describe('types', () => {
  const $defs = { tree: object({ n: integer, kids: list({ $ref: '#/$defs/tree' }) }), loop: { $ref: '#/$defs/loop' } };
  const mendOne = (json, schema) => mend(`{"v":${json}}`, { ...object({ v: schema }), $defs }).v;
  const kinds = { oneOf: [object({ kind: { const: 'a' }, n: integer }), object({ kind: { const: 'b' }, n: string })] };

  test.each([
    ['"7"', integer, 7],
    ['" -2.5 "', { type: 'number' }, -2.5],
    ['"False"', boolean, false],
    ['42', string, '42'],
    ['3.10', string, '3.10'],
    ['true', string, 'true'],
    ['"9007199254740993"', integer, 9007199254740993n],
    ['9007199254740993', string, '9007199254740993'],
    ['"[\\"1\\", 2]"', list(integer), [1, 2]],
    ['"{\\"n\\": \\"1\\"}"', object({ n: integer }), { n: 1 }],
    ['{"kids":[{"n":"1","kids":null}]}', { $ref: '#/$defs/tree' }, { kids: [{ n: 1 }] }],
    ['"7"', { anyOf: [integer, { type: 'null' }] }, 7],
    ['"null"', { type: ['integer', 'null'] }, null],
    ['"7"', { allOf: [{ type: ['integer', 'string'] }, { type: 'number' }] }, 7],
    ['"2"', { enum: [1, 2, 'all'] }, 2],
    ['2', { enum: ['1', '2'] }, '2'],
    ['{"kind":"a","n":"1"}', kinds, { kind: 'a', n: 1 }],
    ['["1",2]', { prefixItems: [integer], items: string }, [1, '2']],
    ['{"a":"1"}', { additionalProperties: integer }, { a: 1 }],
    ['null', string, undefined],
    ['null', { enum: ['a'] }, undefined],
  ])('%s for %j is mended', (json, schema, value) => {
    expect(mendOne(json, schema)).toEqual(value);
  });

  test.each([
    ['"42"', string],
    ['"null"', string],
    ['"7"', { type: ['integer', 'string'] }],
    ['"7"', {}],
    ['"7"', { $ref: '#/$defs/loop' }],
    ['"7.5"', integer],
    ['"007"', integer],
    ['"1,000"', integer],
    ['""', integer],
    ['"1e999"', { type: 'number' }],
    ['"yes"', boolean],
    ['1', boolean],
    ['"a,b"', list(string)],
    ['"[1, 2"', list(integer)],
    ['[null]', list(integer)],
    ['{"a":1}', string],
    ['null', { type: ['string', 'null'] }],
    ['null', { ...string, nullable: true }],
    ['{"n":null}', object({ n: integer }, ['n'])],
    ['{"kind":"b","n":"1"}', kinds],
    ['{"a":"1","b":"2"}', { anyOf: [object({ a: integer, b: string }), object({ a: string, b: integer })] }],
    ['"7"', { allOf: Array(40).fill({ anyOf: [integer, { type: 'number' }] }) }],
  ])('%s is left alone (row %#)', (json, schema) => {
    expect(mendOne(json, schema)).toEqual(JSON.parse(json));
  });

  test('a whole call in place of its arguments is opened, unless it can be meant', () => {
    const whole = (name) => `{"name":"${name}","arguments":{"n":1}}`;
    expect(mend(whole('find'), object({ n: integer }))).toEqual({ n: 1 });
    expect(mend(whole('drop'), object({ n: integer }))).toHaveProperty('arguments');
    expect(mend(whole('find'), object({ name: string }))).toHaveProperty('arguments');
  });
});

describe('encodings', () => {
  const json = '{"n":1}';
  const twice = JSON.stringify(json);

  test.each([
    twice,
    JSON.stringify(twice),
    `\`\`\`json\n${json}\n\`\`\``,
    `${json}</tool_call>`,
    `${json}<|call|>`,
    `[${json}]`,
  ])('%j is read', (text) => expect(parseArguments(text, false).args).toEqual({ n: 1 }));

  test.each(['{"n":1', '"{\\"n\\":1"', `${json}{"n":2}`, `[${json},${json}]`, `Not ${json}`, '"n"', '```'])(
    '%j is refused',
    (text) => expect(() => parseArguments(text, false)).toThrow(/^The arguments/),
  );
});

describe('in a run', () => {
  const parameters = object({ q: string, limit: { ...integer, maximum: 10 }, region: string }, ['q']);
  const sloppy = call('find', JSON.stringify('{"q":42,"limit":"7","region":null}'));
  const mended = { q: '42', limit: 7 };

  test.each([
    ['JSON Schema', parameters],
    ['zod', z.object({ q: z.string(), limit: z.int(), region: z.string().optional() })],
  ])('%s: the tool, the hook and the step have the mended arguments', async (_, schema) => {
    const { tool, calls } = spyTool('find', { parameters: schema });
    const seen = [];
    const hooks = { beforeToolCall: ({ args }) => void seen.push(args) };
    const { run } = await runCalls({ tools: [tool], hooks }, [sloppy]);
    expect([calls[0].args, seen[0], JSON.parse(run.steps[0].arguments)]).toEqual([mended, mended, mended]);
  });

  test('so do an approver and a caller that runs the tool', async () => {
    const { tool } = spyTool('find', { parameters, approval: true });
    const { run } = await runCalls({ tools: [tool] }, [sloppy, { ...sloppy, name: 'own' }], {
      tools: ['find', { type: 'function', function: { name: 'own', parameters } }],
    });
    expect(run.steps).toMatchObject(Array(2).fill({ status: 'waiting', arguments: JSON.stringify(mended) }));
  });

  test('valid arguments keep their text, and the model hears only of what cannot be mended', async () => {
    const { tool } = spyTool('find', { parameters });
    const { run, results } = await runCalls({ tools: [tool] }, [
      call('find', '{ "q": "7" }'),
      call('find', { q: 1, limit: '11' }),
    ]);
    expect(run.steps[0].arguments).toBe('{ "q": "7" }');
    expect(results[1].content).toMatch(/schema: \/limit must be <= 10\.$/);
  });

  test('an unknown tool is answered with the nearest on offer, as the model knows it', async () => {
    const tools = ['shop.find', 'shop.fine'].map((name) => spyTool(name).tool);
    const { results } = await runCalls({ tools }, [call('shop__fined')], { tools: ['shop.find', 'calculator'] });
    expect(results[0]).toMatchObject({ code: 'unknown_tool', content: expect.stringContaining('is "shop__find"') });
  });
});

describe('repeats', () => {
  const toldIn = (model) =>
    model.requests
      .at(-1)
      .body.messages.filter(({ role }) => role === 'tool')
      .map(({ content }) => content.match(/same call (\d+) times/)?.[1] ?? '-')
      .join('');
  const turns = (...args) => [...args.map((each) => ({ calls: [call('poll', each)] })), { text: 'ok' }];
  const [a, b] = [{ job: 'a' }, { job: 'b' }];

  test.each([
    [
      'one call, however it is spelt',
      ['{"a":1,"b":2}', '{"b":2,"a":1}', '{ "a":1, "b":2 }', '{"a":1,"b":2}'],
      'xxxx',
      '--34',
    ],
    ['two calls in turn', [a, b, a, b, a], 'xxxxx', '----3'],
    ['a result that changes', [a, a, a, a, a], 'xxyxx', '-----'],
  ])('%s', async (_, args, results, told) => {
    const { tool, calls } = spyTool('poll', { behave: () => results[calls.length - 1] });
    const { api, model } = await world(turns(...args), { tools: [tool] });
    const run = await api.chat();
    expect([toldIn(model), resultsIn(run.steps).map(({ content }) => content)]).toEqual([told, [...results]]);
  });

  test('the count and the note outlive a restart, and earlier messages stay as they were', async () => {
    const model = await scriptedModel(turns(a, a, a, a));
    const options = {
      tools: [spyTool('poll', { approval: true }).tool],
      env: { DATABASE_URL: `sqlite:${folder()}/db` },
    };
    let api = await serve(model, options);
    let run = await api.chat();
    while (run.stop_reason === 'paused') {
      await api.close();
      api = await serve(model, options);
      run = await api.resume(run.run_id, { answers: [{ step_id: run.pending[0].step_id, approve: true }] });
    }
    const [before, last] = model.requests.slice(-2).map(({ body }) => body.messages);
    expect([toldIn(model), visible(run.steps, 'text').length]).toEqual(['--34', 1]);
    expect(last.slice(0, before.length)).toEqual(before);
  });
});
