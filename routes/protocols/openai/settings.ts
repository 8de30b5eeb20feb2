import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import {
  type ClientTool,
  type RunSettings,
  runSettingsSchema,
  THINKING_LEVELS,
} from '../../../src/protocol/chat-request.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import type { ProtocolRequest } from '../../../src/service/leg-request.ts';
import type { JsonObject } from '../../../src/support/json.ts';
import type { RouteContext } from '../../context.ts';
import { chatRequestOf } from '../fields.ts';
import type { FieldNames } from './errors.ts';

// What the routes under /v1 ask of a run, however each spells it.

const IGNORED_FIELDS = 'x-ignored-fields';

export const effortSchema = z.enum(['none', ...THINKING_LEVELS]);

/** A field that asks for what this server cannot do. It passes where it asks for nothing. */
export const unsupported = (instead: string, asksNothing: (value: unknown) => boolean = () => false) =>
  z.unknown().refine(asksNothing, `is not supported. ${instead}`).optional().describe(`Refused. ${instead}`);

/** OpenAI's defaults. Clients send them unasked, so they must not trip an agent's lock or replace its own value. */
const DEFAULTS = {
  top_p: 1,
  seed: undefined,
  stop: undefined,
  frequency_penalty: 0,
  presence_penalty: 0,
  parallel_tool_calls: true,
  verbosity: 'medium',
};

type Preference = keyof typeof DEFAULTS;

/** Not `stop`, which the server applies where a model does not. */
const MODEL_SETTINGS = [...Object.keys(DEFAULTS), 'temperature', 'tool_choice', 'thinking'].filter(
  (name) => name !== 'stop',
);

/** For a request's schema. Their values are judged by `runRequestOf`. */
export const preferenceFields = {
  top_p: z.unknown().optional(),
  frequency_penalty: z.unknown().optional(),
  presence_penalty: z.unknown().optional(),
  parallel_tool_calls: z.unknown().optional(),
};

export interface OpenAiSettings extends Partial<Record<Preference, unknown>> {
  /** An agent's name, or a model's. */
  model: string;
  tools?: ClientTool[];
  tool_choice?: RunSettings['tool_choice'];
  temperature?: number;
  max_tokens?: number;
  effort?: z.output<typeof effortSchema> | null;
  response_schema?: JsonObject;
  system?: string;
  metadata?: JsonObject;
}

/** The request has no messages yet. What is left out of it is named in the reply's `X-Ignored-Fields`, and in the log. */
export function runRequestOf(
  context: RouteContext,
  reply: FastifyReply,
  asked: OpenAiSettings,
  names: FieldNames = {},
): Pick<ProtocolRequest, 'request' | 'addedTools' | 'unattended'> {
  const { model, tools = [], tool_choice, temperature, effort } = asked;
  const agent = agentNamed(context, reply, model);
  const locked = agent?.locked ?? [];
  const { taken, ignored } = preferencesOf(asked, locked);

  // Chat apps offer their own tools with every request. Only a client that insists on a call needs them.
  const insists = tool_choice === 'required' || tools.some((tool) => tool.function.name === nameIn(tool_choice));
  const leavesOutTools = tools.length > 0 && locked.includes('tools') && !insists;
  if (leavesOutTools) ignored.push('tools');
  if (ignored.length > 0) {
    nameIgnored(reply, ignored, names);
    context.logger.info({ request_id: reply.request.id, model, fields: ignored }, 'fields ignored');
  }

  const fields = {
    ...taken,
    ...(agent ? { agent: model } : { model, tools: [] }),
    tool_choice: tool_choice === 'auto' ? undefined : tool_choice,
    temperature: temperature === 1 && locked.includes('temperature') ? undefined : temperature,
    max_tokens: asked.max_tokens,
    thinking: effort === 'none' ? false : effort,
    response_schema: asked.response_schema,
    system: asked.system,
    metadata: asked.metadata,
  };
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  return { request: chatRequestOf(given, []), addedTools: leavesOutTools ? [] : tools, unattended: true };
}

/** The agent of this name, if the caller may use it. */
export const agentNamed = ({ core }: RouteContext, { request }: FastifyReply, wanted: string | undefined) =>
  core.catalog.agents(request.caller).find(({ name }) => name === wanted);

/** The `response_schema` that a format asks for, if any. */
export function schemaOf(
  format?: { type: string; description?: string | null; schema?: JsonObject | null } | null,
): JsonObject | undefined {
  if (format?.type !== 'json_schema') return format?.type === 'json_object' ? { type: 'object' } : undefined;
  const { description, schema } = format;
  return { ...(description && { description }), ...(schema ?? { type: 'object' }) };
}

/** Adds the fields that the model could not take. Only the run's notices say so, and these protocols have no place for them. */
export function nameIgnoredSettings(reply: FastifyReply, { reader }: Reading, names: FieldNames): void {
  const notices = reader
    .steps()
    .flatMap((step) => (step.type === 'notice' && step.code === 'setting_ignored' ? step.content : []));
  const words = new Set(notices.join(' ').split(/\W+/));
  const ignored = MODEL_SETTINGS.filter((name) => words.has(name));
  if (ignored.length > 0) nameIgnored(reply, ignored, names);
}

export function nameIgnored(reply: FastifyReply, fields: string[], names: FieldNames = {}): void {
  const named = fields.map((field) => names[field] ?? field);
  reply.header(IGNORED_FIELDS, [reply.getHeader(IGNORED_FIELDS) ?? [], named].flat().join(', '));
}

const nameIn = (choice: RunSettings['tool_choice']) => (typeof choice === 'object' ? choice.name : undefined);

/** Clients send these with values of their own too, so one that is locked or out of range does not fail the request. */
function preferencesOf(asked: OpenAiSettings, locked: string[]): { taken: JsonObject; ignored: string[] } {
  const taken: JsonObject = {};
  const ignored: string[] = [];
  for (const name of Object.keys(DEFAULTS) as Preference[]) {
    const value = asked[name] ?? DEFAULTS[name];
    if (value === DEFAULTS[name]) continue;
    if (locked.includes(name) || !runSettingsSchema.shape[name].safeParse(value).success) ignored.push(name);
    else taken[name] = value;
  }
  return { taken, ignored };
}
