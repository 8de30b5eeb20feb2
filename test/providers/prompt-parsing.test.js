import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withPromptTools } from '../../providers/prompt-tools/index.ts';
import { ask, tool } from '../helpers/provider-calls.js';

async function parse(deltas, finish = 'stop') {
  const call = async (_, sink) => {
    for (const delta of deltas) sink.text(delta);
    return { finish };
  };
  const { text, calls } = await ask(withPromptTools({ call }), { tools: [tool('work')] });
  return { text, calls: calls.map(({ name, arguments: json }) => [name, parsed(json)]), raw: calls };
}

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return 'unparsable';
  }
}

const tagged = (inner) => `<tool_call>${inner}</tool_call>`;
const BODY = '{"name": "work", "arguments": {"a": 1}}';
const CALL = tagged(BODY);
const GOOD = ['work', { a: 1 }];
const BAD = ['work', 'unparsable'];

const CASES = [
  ['a < b, <tools> and ```json\n{}\n``` <', 'a < b, <tools> and ```json\n{}\n``` <', []],
  [`On it.\n${CALL}\n${CALL}\nIt worked!`, 'On it.', [GOOD, GOOD]],
  [tagged('{"arguments": {"a": 1}, "id": 3, "name": "work"}'), '', [GOOD]],
  [tagged(`\n\`\`\`json\n${BODY}\n\`\`\`\n`), '', [GOOD]],
  [`\`\`\`xml\n${CALL}\n\`\`\``, '', [GOOD]],
  [`<tool_call>${BODY}<tool_call>${BODY}`, '', [GOOD, GOOD]],
  [tagged(`[${BODY}, ${BODY}]`), '', [GOOD, GOOD]],
  [tagged(BODY.slice(0, -1)), '', [GOOD]],
  [tagged('{"name": "work", "arguments": "{\\"a\\": 1}"}'), '', [GOOD]],
  [tagged('{"name": "work", "parameters": {"a": 1},}'), '', [GOOD]],
  [tagged('{"name": "work"}'), '', [['work', {}]]],
  [tagged('{"name": "work", "arguments": {"a": "</tool_call>\n}"}}'), '', [['work', { a: '</tool_call>\n}' }]]],
  [`${CALL}<tool_response>7</tool_response>So:${CALL}`, '', [GOOD]],
  ['<tool_response id="1">7</tool_response>Hi</tool_call>', 'Hi', []],
  ['Hi <tool_ca', 'Hi ', []],
  [tagged('{"name": "work", "a": 1}'), '', [BAD]],
  [tagged("{'name': 'work', 'arguments': {}}") + CALL, '', [BAD, GOOD]],
  [tagged('{"name": "work", "arguments": {"a": "open}}') + CALL, '', [BAD]],
  [tagged('{"name": "work", "arguments": }'), '', [BAD]],
  [tagged('work(1)'), '', [BAD]],
  ['<tool_call>{"name": "work"', '', [BAD]],
  [tagged(''), '', [['malformed_tool_call', 'unparsable']]],
];

test.each(CASES)('%j, whole and by the character', async (answer, text, calls) => {
  const whole = await parse([answer]);
  expect(whole).toMatchObject({ text, calls });
  expect(await parse([...answer])).toEqual(whole);
  for (const call of whole.raw) if (parsed(call.arguments) === 'unparsable') expect(call.arguments).not.toContain('<');
});

test('a call that the output limit cuts anywhere never parses', async () => {
  for (let length = 0; length < BODY.length; length++) {
    const { calls } = await parse([`<tool_call>${BODY.slice(0, length)}`], 'length');
    expect(calls).toEqual([[expect.any(String), 'unparsable']]);
  }
});

const cuts = fc.array(fc.nat(), { maxLength: 30 });
function split(text, positions) {
  const ends = [...positions.map((at) => at % (text.length + 1)).sort((a, b) => a - b), text.length];
  return ends.map((end, n) => text.slice(ends[n - 1] ?? 0, end));
}
const scraps = fc.constantFrom('<tool_call>', '</tool_call>', '<tool_response>', ...'"\\{}[]<`\n ,:😀', 'work');

test('any arguments arrive whole, however they are split', async () => {
  const args = fc.dictionary(fc.string(), fc.oneof(fc.jsonValue(), fc.string({ unit: scraps })));
  const property = fc.asyncProperty(args, fc.boolean(), cuts, async (value, nameFirst, positions) => {
    const call = nameFirst ? { name: 'work', arguments: value } : { arguments: value, name: 'work' };
    const { text, raw } = await parse(split(`Hm. ${tagged(JSON.stringify(call))}`, positions));
    expect([text, raw]).toEqual(['Hm.', [{ id: '', name: 'work', arguments: JSON.stringify(value) }]]);
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
});

test('any text reads the same, however it is split', async () => {
  const answers = fc.string({ unit: fc.oneof(scraps, fc.constantFrom(...CASES.map(([answer]) => answer))) });
  const property = fc.asyncProperty(answers, cuts, async (answer, positions) => {
    expect(await parse(split(answer, positions))).toEqual(await parse([answer]));
  });
  await fc.assert(property, { seed: 5, numRuns: 1000 });
});
