import { expect, test } from 'vitest';
import { readStrayMarkup } from '../../../src/loop/model/stray-markup.ts';

const TOOLS = [{ name: 'work', description: '', parameters: {} }];
const read = (text) => readStrayMarkup(text, TOOLS);

const ARGS = '{"label":"a"}';
const WORK = { name: 'work', arguments: ARGS };
const JSON_CALL = `{"name": "work", "arguments": ${ARGS}}`;
const HERMES = `<tool_call>\n${JSON_CALL}\n</tool_call>`;
const QWEN = '<function=work>\n<parameter=label>\na\n</parameter>\n</function>';

const FORMATS = [
  `<tool_call>\n${QWEN}\n</tool_call>`,
  `${QWEN}\n</tool_call>`,
  QWEN,
  `<seed:tool_call>${QWEN}</seed:tool_call>`,
  HERMES,
  `<tool_call>${JSON_CALL}`,
  `${JSON_CALL}\n</tool_call>`,
  `<TOOLCALL>[${JSON_CALL}]</TOOLCALL>`,
  `[TOOL_CALLS] [${JSON_CALL}]`,
  `[TOOL_CALLS]work[ARGS]${ARGS}`,
  `[TOOL_CALLS]work${ARGS}`,
  `<|python_tag|>{"type": "function", "name": "work", "parameters": ${ARGS}}<|eom_id|>`,
  `<function=Work>${ARGS}</function>`,
  '<tool_call>work\n<arg_key>label</arg_key>\n<arg_value>a</arg_value>\n</tool_call>',
  '<minimax:tool_call>\n<invoke name="work">\n<parameter name="label">a</parameter>\n</invoke>\n</minimax:tool_call>',
  `<|tool_calls_section_begin|><|tool_call_begin|>functions.work:0<|tool_call_argument_begin|>${ARGS}<|tool_call_end|><|tool_calls_section_end|>`,
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>work\n\`\`\`json\n${ARGS}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>work<｜tool▁sep｜>${ARGS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<|start|>assistant<|channel|>commentary to=functions.work <|constrain|>json<|message|>${ARGS}<|call|>`,
];

test.each(FORMATS)('%j is a call, unless it is quoted', (markup) => {
  expect(read(`One moment.\n\n${markup}\n`)).toEqual({ text: 'One moment.', calls: [WORK] });
  expect(read(`${markup}\n${markup}`)).toEqual({ text: '', calls: [WORK, WORK] });
  expect(read(`One moment.\n\`\`\`\`\n${markup}\n\`\`\`\``)).toBeUndefined();
  expect(read(`${markup}\nThat is how it is written.`)).toBeUndefined();
  expect(readStrayMarkup(markup, [])).toBeUndefined();
});

test.each(['Let me check:\n', "I'll fetch example.com. ", '```js\nlet a\n```\n', '好的。'])(
  'a call after %j runs',
  (lead) => {
    expect(read(lead + HERMES).calls).toEqual([WORK]);
  },
);

test('arguments keep their digits, their indentation and their markup', () => {
  expect(read('[TOOL_CALLS][{"name":"work","arguments":{"id":9007199254740993}}]').calls[0].arguments).toContain('993');
  const label = `  ${HERMES}\n`;
  const { calls } = read(QWEN.replace('\na\n', `\n${label}\n`));
  expect(calls).toEqual([{ name: 'work', arguments: JSON.stringify({ label }) }]);
});

test.each([
  `For example:\n\n${HERMES}`,
  `Here is an example.\n${QWEN}`,
  `The call would be\n${QWEN}`,
  `The page says:\n${HERMES}`,
  `Let me show you:\n${HERMES}`,
  `So sieht es aus:\n${HERMES}`,
  `You write ${HERMES}`,
  `I will not run this.\n${HERMES}`,
  `<think>Perhaps.\n${HERMES}`,
  HERMES.replace('work', 'other'),
  `${HERMES}\n${HERMES.replace('work', 'other')}`,
  `${HERMES}\nThat went well.\n${HERMES}`,
  `${HERMES}\n<tool_call>{"name": "work", "argu`,
  '<tool_call>{"name": "work", "label": "a"}</tool_call>',
  '<function=work>\n<parameter=label>\na\n</parameter>',
  `<function=work>\n<parameter=label>\n${HERMES}`,
  '<function=work><parameter=a>1<parameter=b>2</parameter></function>',
  '<|tool_call_start|>[work(label="a")]<|tool_call_end|>',
  '<|python_tag|>work.call(label="a")',
  JSON_CALL,
])('%j is not safe to run', (text) => {
  expect(read(text)).toEqual({ text, calls: [], unreadCall: true });
});

test.each([
  'Blue.',
  '{"name": "Ann", "age": 3}',
  'Hermes models use the <tool_call> tag, and Qwen uses <function=NAME> too.',
  `Write \`<tool_call>${JSON_CALL}</tool_call>\``,
  `It said "${QWEN}"`,
  `> <tool_call>${JSON_CALL}</tool_call>`,
  `Code.\n\n    <tool_call>${JSON_CALL}</tool_call>`,
  `\`\`\`xml\n${HERMES}`,
  'The tag </think> ends the reasoning.',
  '</think> is the closing tag.',
  'Reasoning ends with </think>',
  'The closing tag is:\n</think>\nThat is all.',
  'Use `</think>` here.',
  'Use **</think>** here.',
  'Models write\n</think>\nwhen they are done.',
  'So.\n```\nHm.\n</think>\n```',
  'It opens with <think>.\n</think>\ncloses it.',
  '{"text": "Hm.</think>Yes"}',
  'One.</think>Two.</think>Three.',
])('%j is an ordinary answer', (text) => {
  expect(read(text)).toBeUndefined();
});

test.each([
  ['Blue will do.\n</think>\n\nBlue.', 'Blue will do.', 'Blue.'],
  ['Blue will do</think>blue', 'Blue will do', 'blue'],
  ['So **42**\n</think>\n**42**', 'So **42**', '**42**'],
  ['Hm. </think> Blue.', 'Hm.', 'Blue.'],
  ['\n</think>\n\nBlue.', '', 'Blue.'],
  ['I need the tool.\n</think>\n\n', 'I need the tool.', ''],
  ['I need the tool\n</think>\n\n', 'I need the tool', ''],
  ['It is 5" long.\n</think>\nShort.', 'It is 5" long.', 'Short.'],
  ['Hm.\n</think>\nIt is `</think>`.', 'Hm.', 'It is `</think>`.'],
  [`${HERMES}\nNo.\n</think>\nBlue.`, `${HERMES}\nNo.`, 'Blue.'],
])('%j has reasoning', (answer, thinking, text) => {
  expect(read(answer)).toEqual({ thinking, text, calls: [] });
});

test('reasoning, and then a call', () => {
  expect(read(`For example, this.\n</think>\n${QWEN}`)).toEqual({
    thinking: 'For example, this.',
    text: '',
    calls: [WORK],
  });
});
