import type { ChatRequest, Delivery } from '../../src/protocol/chat-request.ts';
import type { ResumeRequest } from '../../src/protocol/resume-request.ts';
import type { SchemaName } from './schemas.ts';

// The words of the document. They live apart from the schemas so that a server that is never asked never loads them.

type Words<Fields> = { [Field in keyof Fields]?: string };

export const INTRODUCTION = `A run answers one request. An iteration is one model call and the tools that it asked for. A step is one visible piece of a run.

Where the server has auth set up, send an API key or a JWT as \`Authorization: Bearer …\`. What belongs to another owner is a 404.

Bodies are JSON, in which a \`null\` field counts as absent. In responses, ignore fields, step types and codes that you don't know: all three can grow.`;

export const PARAMETERS: Record<string, string> = {
  chat: 'The `id` that useChat sends.',
  'Idempotency-Key': 'A repeat joins the first request. With another body it is a 409.',
  'Last-Event-ID':
    'Streams from after that event. It starts no run, and resumes one only with answers or an `Idempotency-Key`.',
  'X-On-Behalf-Of': 'With an API key: the user to act for, who is an owner apart.',
  limit: 'The most items in a page.',
  cursor: 'The `next_cursor` of the page before.',
  leaf: 'The id of a message, to choose its branch.',
  stream_mode: '`snapshot` sends whole steps in place of deltas.',
  wait: 'Stays open through pauses.',
  token: "The run's read token, in place of `Authorization`.",
};

export const SCHEMA_NOTES: { [Name in SchemaName]?: string } = {
  ProtocolObject: 'A body or an event, as its own protocol defines it.',
  ChatRequest: 'Give `message` or `messages`. An unknown field is refused.',
  Message: "A message in OpenAI's chat form.",
  RunEvent:
    'One server-sent event, with its `data` parsed as JSON. Any number of `process_step` come first, then one `done` or `error`. If the stream closes without either, reconnect with `Last-Event-ID`.',
  Step: 'A whole step. It replaces the one at its `index`.',
  StepDelta: "Text to add to the step at `index`: to a tool call's `arguments`, or else to `content`.",
  RunResult: 'What `stream: false` gives: the fields of `done`, and the steps.',
  Refusal: 'Branch on `code`. Where a `stream: false` run has failed, the fields of `RunError` stand beside `error`.',
};

const DELIVERY: Words<Delivery> = {
  stream: '`false` gives one JSON body in place of events.',
  stream_mode: PARAMETERS.stream_mode,
  on_disconnect: '`cancel` stops the run when this connection closes.',
};

export const FIELDS: { [Name in SchemaName]?: Record<string, string> } = {
  ChatRequest: {
    messages: 'The history, ending in what is to be answered.',
    message: 'One user message, in place of `messages`.',
    conversation_id: 'Keeps the history on the server, under an id of your choice.',
    parent_message_id: 'Branches from this message, or from `root`.',
    if_busy: 'What to do if the conversation has a run under way.',
    metadata: 'An object of your own, returned with the run.',
    model: '`provider/model`.',
    tools: "Names, patterns with `*`, or client tools in OpenAI's function form. The default is all of the server's.",
    tool_choice: '`required` and a name hold for the first model call only.',
    system: 'The system prompt.',
    max_tokens: 'The most tokens in one answer of the model.',
    thinking: 'Whether, or how hard, the model reasons.',
    max_iterations: 'The most model calls in this run. The default is 10.',
    on_max_iterations: '`answer` makes the last call with tools off.',
    context: 'Variables for tools and references.',
    references: 'Lets the model pass an earlier result or a variable to a tool by name.',
    step_mode: 'Pauses after every iteration that ran tools.',
    agent: "A preset from the server's config.",
    response_schema: 'A JSON Schema for the answer, which comes parsed as `output`.',
    fallback_models: 'Models to try in turn if the first fails.',
    max_total_tokens: "The run's token budget.",
    compact_at_tokens: 'The size at which the history is summarised.',
    timeout_ms: 'How long the run may take.',
    ...DELIVERY,
  } satisfies Words<ChatRequest>,
  ResumeRequest: {
    answers: 'For each waiting call, `approve`, or the `result` of a client tool.',
    message: 'A user message to join the run.',
    tool_choice: 'For the next model call.',
    ...DELIVERY,
  } satisfies Words<ResumeRequest>,
};
