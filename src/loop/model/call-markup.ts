import { parseTree } from 'jsonc-parser';
import { endOfJson, isObject, nestsTooDeep, tryParseJson } from '../../support/json.ts';

// The ways in which open-weight models write a call, before their server turns it into a native one.

export interface WrittenCall {
  name: string;
  arguments: string;
}

interface Read {
  calls: WrittenCall[];
  end: number;
}

const NAME = String.raw`[\w.:/-]{1,128}`;
const CALL_TAG = '(?:(?:seed:|minimax:|longcat_)?tool_calls?|(?:｜DSML｜)?function_calls?|TOOLCALL)';
const CALL_TOKEN = '<[|｜](?:tool[_▁]calls?(?:[_▁]section)?(?:[_▁](?:begin|start))?|python_(?:tag|start))[|｜]?>';

/** Where a call starts. A tag that prose merely names is followed by none of these. */
export const CALL_START = new RegExp(
  [
    String.raw`(?:<${CALL_TAG}>|${CALL_TOKEN}|\[TOOL_CALLS\])(?=\s*(?:[{[<]|${NAME}\s*(?:[{[<(]|$)))`,
    String.raw`<function=${NAME}>(?=\s*(?:[{<]|$))`,
    '<(?:｜DSML｜)?invoke name="',
    String.raw`(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=functions\.(?=${NAME} ?(?:json)?<\|)`,
    // Without its opening tag.
    String.raw`(?<=^|\n)\{\s*"name"\s*:(?=[^\n]*\}\s*</tool_call>)`,
  ].join('|'),
  'g',
);

/** What ends a call, or a group of them. */
export const CALL_END = new RegExp(
  String.raw`</(?:${CALL_TAG}|function|(?:｜DSML｜)?invoke)>|<[|｜](?:[\w▁]*[_▁]end|call|eo[mt]_id)[|｜]>|<tool_call\|>|</s>`,
  'g',
);

const sticky = (source: string) => new RegExp(source, 'y');
const BETWEEN_CALLS = sticky(String.raw`[\s;]+|<${CALL_TAG}>|${CALL_TOKEN}|\[TOOL_CALLS\]|${CALL_END.source}`);

/** A name, and then the arguments as JSON. */
const JSON_HEADS = [
  // Llama 3
  `<function=(${NAME})>`,
  // DeepSeek V3, then V3.1
  String.raw`function<｜tool▁sep｜>(${NAME})\s*\x60{3}json`,
  `(${NAME})<｜tool▁sep｜>`,
  // Kimi
  String.raw`(${NAME})\s*<\|tool_call_argument_begin\|>`,
  // gpt-oss
  String.raw`(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=(${NAME})(?:<\|channel\|>\w+)? ?(?:<\|constrain\|>)?(?:json)?<\|message\|>`,
  // Mistral
  String.raw`(?<=\[TOOL_CALLS\] ?)(${NAME})(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?`,
].map((head) => sticky(String.raw`${head}\s*(?=\{)`));
const END_OF_FENCE = sticky(String.raw`\s*\x60{3}(?=\s*<｜)`);

/** A name, and then each argument between tags. */
const TAGGED = [
  // Qwen3-Coder, Seed
  {
    head: `<function=(${NAME})>`,
    key: String.raw`<parameter=([^<>\n]+)>`,
    close: '</parameter>',
    tail: '</function>|</tool_call>',
  },
  // MiniMax, DeepSeek V3.2
  {
    head: `<(?:｜DSML｜)?invoke name="(${NAME})">`,
    key: '<(?:｜DSML｜)?parameter name="([^"<>]+)"(?: string="(?:true|false)")?>',
    close: '</(?:｜DSML｜)?parameter>',
    tail: '</(?:｜DSML｜)?invoke>',
  },
  // GLM
  {
    head: String.raw`(?<=<tool_call>\n?)(${NAME})`,
    key: String.raw`<arg_key>([^<>]+)</arg_key>\s*<arg_value>`,
    close: '</arg_value>',
    tail: '</tool_call>',
  },
].map(({ head, key, close, tail }) => ({
  head: sticky(head),
  key: sticky(String.raw`\s*${key}`),
  anyKey: new RegExp(key),
  close: new RegExp(close, 'g'),
  tail: sticky(String.raw`\s*(?:${tail})`),
}));

function matchAt(pattern: RegExp, text: string, at: number) {
  pattern.lastIndex = at;
  const match = pattern.exec(text);
  return match ? { captured: match[1] ?? '', start: match.index, end: pattern.lastIndex } : undefined;
}

/** The whole calls that follow one another from `start`, and where they and their tags end. */
export function readCalls(text: string, start: number): Read {
  const calls: WrittenCall[] = [];
  let end = start;
  for (;;) {
    const between = matchAt(BETWEEN_CALLS, text, end);
    const read = between ? { calls: [], end: between.end } : readCall(text, end);
    if (!read) return { calls, end };
    for (const call of read.calls) calls.push(call);
    end = read.end;
  }
}

const readCall = (text: string, at: number) => readJson(text, at) ?? readNamedJson(text, at) ?? readTagged(text, at);

function jsonAt(text: string, at: number): string | undefined {
  const end = text[at] === '{' || text[at] === '[' ? endOfJson(text, at) : undefined;
  const json = text.slice(at, end ?? at);
  return json && !nestsTooDeep(json) && tryParseJson(json) !== undefined ? json : undefined;
}

/** `{ name, arguments }`, or a list of them. The arguments are cut out as text, which keeps their digits. */
function readJson(text: string, at: number): Read | undefined {
  const json = jsonAt(text, at);
  const root = json && parseTree(json);
  if (!root) return undefined;
  const calls: WrittenCall[] = [];
  for (const node of root.type === 'array' ? (root.children ?? []) : [root]) {
    const members = node.type === 'object' ? (node.children ?? []).map(({ children = [] }) => children) : [];
    const name: unknown = members.find(([key]) => key?.value === 'name')?.[1]?.value;
    const [[key, args] = [], ...others] = members.filter(([key]) => !['name', 'id', 'type'].includes(key?.value));
    if (typeof name !== 'string' || others.length > 0) return undefined;
    if (key && !['arguments', 'parameters', 'args'].includes(key.value)) return undefined;
    calls.push({ name, arguments: args ? json.slice(args.offset, args.offset + args.length) : '{}' });
  }
  return { calls, end: at + json.length };
}

function readNamedJson(text: string, at: number): Read | undefined {
  const head = JSON_HEADS.map((pattern) => matchAt(pattern, text, at)).find(Boolean);
  const json = head && jsonAt(text, head.end);
  if (!json) return undefined;
  const end = head.end + json.length;
  return { calls: [{ name: head.captured, arguments: json }], end: matchAt(END_OF_FENCE, text, end)?.end ?? end };
}

/** Every value is a string. The tool's schema gives them their types later, as it does for a native call. */
function readTagged(text: string, at: number): Read | undefined {
  const format = TAGGED.find(({ head }) => matchAt(head, text, at));
  const head = format && matchAt(format.head, text, at);
  if (!head) return undefined;
  const args = new Map<string, string>();
  let { end } = head;
  for (let key = matchAt(format.key, text, end); key; key = matchAt(format.key, text, end)) {
    const close = matchAt(format.close, text, key.end);
    const value = text.slice(key.end, close?.start);
    // With a closing tag missing, there is no telling where a value ends.
    if (!close || format.anyKey.test(value) || args.has(key.captured)) return undefined;
    args.set(key.captured, value.replace(/^\r?\n|\r?\n$/g, ''));
    end = close.end;
  }
  const tail = matchAt(format.tail, text, end);
  return (
    tail && { calls: [{ name: head.captured, arguments: JSON.stringify(Object.fromEntries(args)) }], end: tail.end }
  );
}

/** The tool that a text names, if it is the JSON of a call and nothing else. */
export function nameOfBareCall(text: string): string | undefined {
  const value = /^\s*\{\s*"(?:name|type)"/.test(text) ? tryParseJson(text) : undefined;
  const isCall = isObject(value) && isObject(value.arguments ?? value.parameters);
  return isCall && typeof value.name === 'string' ? value.name : undefined;
}
