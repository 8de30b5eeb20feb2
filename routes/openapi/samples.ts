import { referredName, type Schema, schemasIn } from './json-schema.ts';

// One exchange runs through all the examples. Whatever is not written out here is made from its schema.

const RUN = '01K7Y3ZC0M4N8Q2R6T9V1W5X7A';
const MODEL = 'demo/echo';
const QUESTION = 'What is 17 * 23?';
const ANSWER = 'It is 391.';
const TIME = '2026-03-14T09:26:53.000Z';
const SECONDS = Date.parse(TIME) / 1000;
const asked = { role: 'user', content: QUESTION };
const step = { id: 'step-0', index: 0, type: 'text' };
const whole = { ...step, status: 'done', content: ANSWER, iteration: 1, created_at: TIME };

/** By the name of a schema. They are laid over its required fields. */
const SCHEMAS: Record<string, object> = {
  ChatRequest: { message: QUESTION, model: MODEL, conversation_id: 'sums' },
  ResumeRequest: { answers: [{ step_id: 'step-0', approve: true }] },
  Callback: { result: 'The export is ready.' },
  Conversation: { id: 'sums' },
  ConversationPatch: { title: 'Sums' },
  Feedback: { score: -1, comment: 'It did not show its working.' },
  FinishSignIn: { url: 'http://localhost:3000/oauth/callback?code=CODE&state=STATE' },
  ModelList: { data: [{ id: MODEL, provider: 'demo', default: true }] },
  AgentList: { data: [{ name: 'support', description: 'Helps with orders.', locked: ['system'], variables: [] }] },
  OpenAiModel: { id: MODEL },
  OpenResponse: { tools: [], tool_choice: 'auto', text: { format: { type: 'text' } } },
  File: { name: 'stock.csv', type: 'text/csv', size: 21 },
  Connection: { name: 'crm' },
  CancelledRun: { status: 'cancelled' },
  Step: whole,
  Message: { role: 'assistant', content: ANSWER },
  Run: { stop_reason: 'stop', content: ANSWER },
  RunListing: { stop_reason: 'stop' },
  ChatCompletionRequest: { model: MODEL, messages: [asked] },
  OpenResponseRequest: { model: MODEL, input: QUESTION },
  CompactResponseRequest: { model: MODEL, input: QUESTION },
  UiChatRequest: { id: 'sums', messages: [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: QUESTION }] }] },
  RunAgentInput: { threadId: 'sums', runId: 'r1', messages: [{ id: 'm1', ...asked }] },
};

// biome-ignore format: a row for each kind
const FIELDS: Record<string, unknown> = {
  id: RUN, run_id: RUN, run_ids: [RUN], message_id: `${RUN}-1`, sibling_ids: [],
  model: MODEL, provider: 'demo', owned_by: 'demo', owner: 'ann', roles: ['staff'],
  title: QUESTION, content: ANSWER, text: ANSWER, logprobs: [], annotations: [], lacks: [],
  name: 'calculator', description: 'Does arithmetic.', arguments: '{"expression":"17 * 23"}', locked: [], variables: [],
  step_id: 'step-0', tool_call_id: 'call_1', token: 'TOKEN', url: 'https://login.example.com/authorize?state=STATE',
  prompt_tokens: 150, completion_tokens: 6, total_tokens: 156, input_tokens: 150, output_tokens: 6, token_count: 6,
  tokens_used: 156, duration_ms: 420,
  runs: 1, model_calls: 1, iterations: 1, iteration: 1, fresh_tokens: 150, first_token_ms: 180, temperature: 1, top_p: 1,
  created: SECONDS, created_at: SECONDS, completed_at: SECONDS, input: [asked], deleted: true, connected: true, store: true,
};

const isEnded = (status: unknown) => status === 'done' || status === 'completed';

/** A value that fits a schema: its required fields, and one item of each list. */
export function sampleOf(schema: Schema, named: Record<string, Schema>, field = ''): unknown {
  const name = referredName(schema);
  if (name) return { ...Object(sampleOf(named[name] ?? {}, named)), ...SCHEMAS[name] };
  if (schema.const !== undefined || schema.enum) return schema.const ?? schema.enum?.find(isEnded) ?? schema.enum?.[0];
  if (schema.allOf) return Object.assign({}, ...schema.allOf.map((each) => sampleOf(each, named)));
  const branches = schema.anyOf ?? schema.oneOf ?? [schema];
  const types = branches.flatMap(({ type }) => type ?? []);
  if (field in FIELDS && types.some((type) => jsonTypesOf(FIELDS[field]).includes(type))) return FIELDS[field];
  if (types.includes('null')) return null;
  if (branches[0] && branches[0] !== schema) return sampleOf(branches[0], named, field);
  if (types[0] === 'array') return schemasIn(schema.prefixItems ?? schema.items).map((item) => sampleOf(item, named));
  if (types[0] === 'string') return { 'date-time': TIME, date: TIME.slice(0, 10) }[schema.format ?? ''] ?? '…';
  if (types[0] === 'integer' || types[0] === 'number')
    return schema.minimum ?? Number(schema.exclusiveMinimum ?? -1) + 1;
  if (types[0] === 'boolean') return false;
  const fields = Object.entries(schema.properties ?? {}).filter(([key]) => schema.required?.includes(key));
  return Object.fromEntries(fields.map(([key, each]) => [key, sampleOf(schemasIn(each)[0] ?? {}, named, key)]));
}

const jsonTypesOf = (value: unknown) =>
  Array.isArray(value) ? ['array'] : typeof value === 'number' ? ['integer', 'number'] : [typeof value];

export interface SampleEvent {
  id?: string;
  event?: string;
  data: unknown;
}

/** A short stream, for the routes under a path. */
export function eventsOf(path: string, named: Record<string, Schema>): SampleEvent[] {
  const unnamed = (...events: object[]) => events.map((data) => ({ data }));
  if (path.startsWith('/ai-sdk'))
    return unnamed(
      { type: 'start', messageId: `${RUN}-1` },
      { type: 'text-start', id: step.id },
      { type: 'text-delta', id: step.id, delta: ANSWER },
      { type: 'text-end', id: step.id },
      { type: 'finish' },
    );
  if (path.startsWith('/ag-ui'))
    return unnamed(
      { type: 'RUN_STARTED', threadId: 'sums', runId: 'r1' },
      { type: 'TEXT_MESSAGE_START', messageId: 'm2', role: 'assistant' },
      { type: 'TEXT_MESSAGE_CONTENT', messageId: 'm2', delta: ANSWER },
      { type: 'TEXT_MESSAGE_END', messageId: 'm2' },
      { type: 'RUN_FINISHED', threadId: 'sums', runId: 'r1' },
    );
  return [
    { id: `${RUN}:1`, event: 'process_step', data: { step: { ...whole, status: 'streaming', content: '' } } },
    { event: 'process_step', data: { step: { ...step, delta: ANSWER } } },
    { id: `${RUN}:2`, event: 'process_step', data: { step: whole } },
    { id: `${RUN}:3`, event: 'done', data: sampleOf({ $ref: 'Done' }, named) },
  ];
}
