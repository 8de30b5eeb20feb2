import { formatFaults } from './provider-formats.js';
import { sealReasoning, signThinking } from './provider-signatures.js';

/** Why the real API would answer 400 to this request body; `undefined` if it would not. */
export function whyInvalid(dialect, body) {
  if (!body.model) return 'model is required';
  if (hasLoneSurrogate(body)) return 'the body has a lone surrogate';
  return rules[dialect](body).next().value ?? formatFaults[dialect](body).next().value;
}

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const unknownKey = (value, known) => Object.keys(value).find((key) => !known.includes(key));

function hasLoneSurrogate(value) {
  if (typeof value === 'string') return !value.isWellFormed();
  return typeof value === 'object' && value !== null && Object.entries(value).flat().some(hasLoneSurrogate);
}

function isObjectText(text) {
  try {
    return isObject(JSON.parse(text));
  } catch {
    return false;
  }
}

function hasBareArray(schema) {
  if (typeof schema !== 'object' || schema === null) return false;
  return (schema.type === 'array' && !schema.items) || Object.values(schema).some(hasBareArray);
}

function* toolFaults(tools, { forced, choice, longestName }) {
  if (choice && !tools.length) yield 'tool_choice needs tools';
  if (forced && !tools.some(({ name }) => name === forced)) yield `tool_choice names no tool: ${forced}`;
  if (new Set(tools.map(({ name }) => name)).size < tools.length) yield 'tool names must be unique';
  for (const { name, parameters } of tools) {
    if (!/^[\w-]+$/.test(name) || name.length > longestName) yield `invalid tool name: ${name}`;
    if (parameters?.type !== 'object') yield `the schema of ${name} must have type object`;
    if (parameters.anyOf || parameters.oneOf || parameters.allOf) yield `the schema of ${name} has a root combinator`;
  }
}

function* openAiToolFaults(tools, options) {
  yield* toolFaults(tools, options);
  if (tools.some(({ parameters }) => hasBareArray(parameters))) yield 'array schema missing items';
}

const CHAT_FIELDS = ['role', 'content', 'name', 'tool_calls', 'tool_call_id'];
const CHAT_REASONING_FIELDS = ['reasoning_content', 'reasoning', 'reasoning_details'];

function* chat({ messages, tools, tool_choice: choice }) {
  if (tools && (tools.length === 0 || tools.length > 128)) yield 'tools must have 1 to 128 entries';
  const functions = (tools ?? []).flatMap((tool) => tool.function ?? []);
  yield* openAiToolFaults(functions, { choice, forced: choice?.function?.name, longestName: 64 });
  if (!messages?.length) yield 'messages is empty';

  let unanswered = new Set();
  for (const message of messages) {
    const { role, content, tool_calls: calls } = message;
    const unknown = unknownKey(message, [...CHAT_FIELDS, ...CHAT_REASONING_FIELDS]);
    if (unknown) yield `unknown message field: ${unknown}`;
    if (!['system', 'developer', 'user', 'assistant', 'tool'].includes(role)) yield `unknown role: ${role}`;
    if (content == null && !calls) yield 'content is required';
    if (role === 'tool') {
      if (!unanswered.delete(message.tool_call_id)) yield 'a tool message answers no call';
      if (Array.isArray(content) && content.some(({ type }) => type !== 'text')) yield 'tool messages take only text';
      continue;
    }
    if (unanswered.size) yield 'a tool call has no result';
    if (calls?.length === 0) yield 'tool_calls is empty';
    unanswered = new Set();
    for (const { id, function: called } of calls ?? []) {
      if (!id || id.length > 40 || unanswered.has(id)) yield `invalid or repeated call id: ${id}`;
      if (!/^[\w-]+$/.test(called.name)) yield `invalid name in a call: ${called.name}`;
      if (!isObjectText(called.arguments)) yield 'arguments must be a JSON object';
      unanswered.add(id);
    }
  }
  if (unanswered.size) yield 'a tool call has no result';
}

function* responses({ input, tools = [], tool_choice: choice, max_output_tokens: cap }) {
  const functions = tools.filter(({ type }) => type === 'function');
  yield* openAiToolFaults(functions, {
    choice: functions.length === tools.length && choice,
    forced: choice?.name,
    longestName: 128,
  });
  if (cap < 16) yield 'max_output_tokens must be at least 16';
  if (!input?.length) yield 'input is empty';

  const seen = new Set();
  const unanswered = new Set();
  for (const [position, item] of input.entries()) {
    if (item.type === 'function_call') {
      if (!item.call_id || item.call_id.length > 64 || seen.has(item.call_id)) yield 'invalid or repeated call_id';
      if (!/^[\w-]+$/.test(item.name)) yield `invalid name in a call: ${item.name}`;
      if (!isObjectText(item.arguments)) yield 'arguments must be a JSON object';
      seen.add(item.call_id);
      unanswered.add(item.call_id);
    } else if (item.type === 'function_call_output') {
      if (!unanswered.delete(item.call_id)) yield `No tool call found for output ${item.call_id}`;
    } else if (item.type === 'reasoning') {
      const { id, summary, content, encrypted_content: seal = '' } = item;
      const next = input[position + 1];
      if (!seal && !content) yield `Item with id '${id}' not found. Items are not persisted when store is false`;
      if (seal.startsWith('sealed.') && seal !== sealReasoning(summary)) yield 'The encrypted content is invalid';
      if (!['reasoning', 'function_call'].includes(next?.type) && next?.role !== 'assistant') {
        yield `Item '${id}' of type 'reasoning' was provided without its required following item`;
      }
    } else if (item.type === 'web_search_call') {
      if (!item.id || !item.action) yield 'a search needs its id and its action';
    } else if (!['system', 'developer', 'user', 'assistant'].includes(item.role)) yield `unknown role: ${item.role}`;
  }
  if (unanswered.size) yield 'No tool output found for a function call';
}

function* anthropic(body) {
  const { messages, tools = [], tool_choice: choice, thinking, max_tokens: cap } = body;
  const functions = tools.map(({ name, type, input_schema }) => ({
    name,
    parameters: type ? { type: 'object' } : input_schema,
  }));
  yield* toolFaults(functions, { choice, forced: choice?.name, longestName: 128 });
  const keys = tools.flatMap(({ input_schema }) => Object.keys(input_schema?.properties ?? {}));
  if (keys.some((key) => !/^[\w.-]{1,64}$/.test(key))) yield 'Property keys should match pattern';
  if (!(cap >= 1)) yield 'max_tokens is required';
  if ('temperature' in body) yield 'temperature is not in this version of the API';
  if (thinking?.type === 'enabled') {
    if (!(thinking.budget_tokens >= 1024 && thinking.budget_tokens < cap)) yield 'budget_tokens is out of range';
    if (['any', 'tool'].includes(choice?.type)) yield 'thinking cannot be enabled with a forced tool_choice';
  }
  if ([body, ...tools, ...(body.system ?? [])].filter((part) => part.cache_control).length > 4)
    yield 'too many cache marks';
  const isPaused = [messages?.at(-1).content].flat().some((block) => block?.type === 'server_tool_use');
  if (messages?.[0]?.role !== 'user' || (messages.at(-1).role !== 'user' && !isPaused))
    yield 'the user must speak first and last';

  const seen = new Set();
  const unanswered = new Set();
  for (const [position, message] of messages.entries()) {
    const { role, content } = message;
    const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
    const unknown = unknownKey(message, ['role', 'content']);
    if (unknown) yield `unknown message field: ${unknown}`;
    if (role !== 'user' && role !== 'assistant') yield `unknown role: ${role}`;
    if (!blocks.length) yield 'content is empty';
    if (blocks.at(-1).type === 'thinking') yield 'the final block of a message cannot be thinking';

    for (const block of blocks.slice(0, unanswered.size)) unanswered.delete(block.tool_use_id);
    if (unanswered.size) yield 'each tool_use needs a tool_result at the start of the next message';
    for (const block of blocks) {
      const texts = [block, ...(Array.isArray(block.content) ? block.content : [])];
      if (texts.some(({ type, text }) => type === 'text' && !text.trim())) yield 'text blocks must not be blank';
      if (block.type === 'tool_use') {
        if (!/^[\w-]+$/.test(block.id) || seen.has(block.id)) yield `invalid or repeated tool_use id: ${block.id}`;
        if (!isObject(block.input)) yield 'tool_use input must be an object';
        seen.add(block.id);
        unanswered.add(block.id);
      } else if (block.type === 'thinking') {
        if (!block.signature) yield 'Invalid `signature` in `thinking` block';
        const expected = signThinking(block.thinking, { ...body, messages: messages.slice(0, position) });
        if (block.signature.startsWith('signed.') && block.signature !== expected) {
          yield 'This `thinking` block is bound to a different conversation';
        }
      }
    }
    const count = (list, type) => [list ?? []].flat().filter((block) => block.type === type).length;
    if (count(blocks, 'tool_result') > count(messages[position - 1]?.content, 'tool_use')) yield 'orphan tool_result';
  }
}

/** Each yields the faults of a request, and is read only as far as the first. */
const rules = { chat, responses, anthropic };
