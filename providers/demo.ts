import type { ModelMessage, ModelRequest, Provider } from '../src/model/provider.ts';
import { textOf } from '../src/protocol/messages.ts';
import type { JsonObject } from '../src/support/json.ts';
import { head } from '../src/support/text.ts';
import { sleep } from '../src/support/timers.ts';

const WORD_PAUSE_MS = 20;
const LONGEST_QUESTION = 2000;
const LONGEST_QUOTE = 300;
const LABEL = '(This is demo/echo: a few fixed rules, not a language model.)';

const NAMED_CALL = /\bcall\s+([\w.-]*\w)\s*(\{.*\})?/is;
const ARITHMETIC = /[-(]*\d[\d.() ]*(?:[-+*/^%][-( ]*\d[\d.() ]*)+/;
const ASKS_FOR_TIME = /\b(time|date|today)\b/i;
const TIMEZONE = /\b(?:[A-Z][a-z]+(?:\/[A-Z][\w-]+)+|UTC)\b/;

interface Reply {
  thinking: string;
  text?: string;
  calls?: Call[];
}

interface Call {
  name: string;
  arguments: string;
}

/** Lets the server be tried without a key: it follows fixed rules, and drives the real loop and the real tools. */
export const demoProvider: Provider = {
  name: 'demo',
  models: ['echo'],
  async call(request, sink, signal) {
    async function stream(text: string, emit: (word: string) => void): Promise<void> {
      for (const word of text.match(/\s*\S+/g) ?? []) {
        await sleep(WORD_PAUSE_MS, { signal });
        emit(word);
      }
    }

    const { thinking, text = '', calls = [] } = replyTo(request);
    if (request.thinking !== false) await stream(thinking, (word) => sink.thinking(word));
    await stream(text, (word) => sink.text(word));
    for (const [position, call] of calls.entries()) {
      signal.throwIfAborted();
      const handle = sink.openCall(`demo_${request.messages.length}_${position}`, call.name);
      await stream(call.arguments, (word) => sink.callArguments(handle, word));
    }
    return { finish: 'stop' };
  },
};

function replyTo(request: ModelRequest): Reply {
  const last = request.messages.findLast((message) => message.role !== 'user' || !message.isInstruction);
  if (last?.role !== 'user') {
    return {
      thinking: 'The results are in, so I report them.',
      text: `${reportResults(request.messages)}\n\n${LABEL}`,
    };
  }
  const question = textOf(last.parts).slice(0, LONGEST_QUESTION);
  const calls = chooseCalls(question, request);
  if (calls.length > 0) {
    return { thinking: `My rules say this needs ${calls.map((call) => call.name).join(' and ')}.`, calls };
  }
  return {
    thinking: 'No rule calls for a tool, so I echo the message.',
    text: `You said: "${shortened(question)}"\n\n${LABEL} Set OPENAI_API_KEY or ANTHROPIC_API_KEY to talk to a real one.`,
  };
}

function chooseCalls(question: string, { tools, toolChoice }: ModelRequest): Call[] {
  if (toolChoice === 'none') return [];
  const forced = typeof toolChoice === 'object' ? toolChoice.name : undefined;
  const usable = tools.map((tool) => tool.name).filter((name) => forced === undefined || name === forced);
  const isUsable = (call: Call) => usable.includes(call.name);

  const [, name, json = '{}'] = NAMED_CALL.exec(question) ?? [];
  const named = name === undefined ? undefined : { name: name.replaceAll('.', '__'), arguments: json };
  if (named && isUsable(named)) return [named];

  const calls = impliedCalls(question).filter(isUsable);
  const [fallback] = usable;
  return calls.length === 0 && toolChoice !== 'auto' && fallback ? [toCall(fallback, {})] : calls;
}

function impliedCalls(question: string): Call[] {
  const calls: Call[] = [];
  const expression = ARITHMETIC.exec(question)?.[0].trim().replace(/\.$/, '');
  if (expression) calls.push(toCall('calculator', { expression }));
  if (ASKS_FOR_TIME.test(question)) calls.push(toCall('current_time', { timezone: TIMEZONE.exec(question)?.[0] }));
  return calls;
}

function reportResults(messages: readonly ModelMessage[]): string {
  const position = messages.findLastIndex((message) => message.role === 'assistant');
  const asker = messages[position];
  const calls = asker?.role === 'assistant' ? asker.calls : [];
  const results = messages.slice(position + 1).filter((message) => message.role === 'tool');
  return results.map((result, index) => `${calls[index]?.name} says: ${shortened(result.text)}`).join('\n');
}

const toCall = (name: string, args: JsonObject): Call => ({ name, arguments: JSON.stringify(args) });
const shortened = (text: string) => (text.length > LONGEST_QUOTE ? `${head(text, LONGEST_QUOTE)}…` : text);
