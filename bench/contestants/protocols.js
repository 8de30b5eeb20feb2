import { stepstream } from './stepstream.js';

const model = stepstream.env.DEFAULT_MODEL;

// A chat has one run at a time, so each request needs a chat of its own.
let chats = 0;

/** Stepstream through another of its routes. `read` is given each event's JSON. */
const through = (name, path, body, read) => ({
  ...stepstream,
  name,
  title: `\`${path}\``,
  path,
  body,
  read(answer, _, data) {
    if (data !== '[DONE]') read(answer, JSON.parse(data));
  },
});

/** For a protocol whose events have a `type`, and whose text comes in `delta`. */
const byType = (types) => (answer, event) => {
  if (event.type === types.error) throw new Error(JSON.stringify(event));
  if (event.type === types.delta) answer.text += event.delta;
  if (event.type === types.end) answer.finished = true;
};

/** @type {import('./index.js').Contestant[]} */
export const protocols = [
  through(
    'chat-completions',
    '/v1/chat/completions',
    (messages) => ({ model, messages, stream: true }),
    (answer, { error, choices }) => {
      if (error) throw new Error(error.message);
      answer.text += choices[0].delta.content ?? '';
      if (choices[0].finish_reason === 'stop') answer.finished = true;
    },
  ),
  through(
    'responses',
    '/v1/responses',
    (input) => ({ model, input, stream: true }),
    byType({ delta: 'response.output_text.delta', end: 'response.completed', error: 'error' }),
  ),
  through(
    'ai-sdk',
    '/ai-sdk/chat',
    (messages) => ({
      id: `chat-${chats++}`,
      messages: messages.map(({ role, content: text }, at) => ({ id: `${at}`, role, parts: [{ type: 'text', text }] })),
    }),
    byType({ delta: 'text-delta', end: 'finish', error: 'error' }),
  ),
  through(
    'ag-ui',
    '/ag-ui',
    (messages) => ({
      threadId: `chat-${chats++}`,
      runId: 'run',
      messages: messages.map((message, at) => ({ id: `${at}`, ...message })),
    }),
    byType({ delta: 'TEXT_MESSAGE_CONTENT', end: 'RUN_FINISHED', error: 'RUN_ERROR' }),
  ),
];
