import { z } from 'zod';
import { parseQuestionId } from '../../../src/protocol/call-ids.ts';
import { type ClientTool, clientToolSchema, MAX_MESSAGES } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { parseRequest } from '../../../src/protocol/problems.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import type { Approval, ProtocolRequest } from '../../../src/service/leg-request.ts';
import { isObject, valueAt } from '../../../src/support/json.ts';
import { chatIdSchema } from '../fields.ts';
import { aliasesIn, contextFrom, type Setting, settingsIn, type Translation, translatedRequest } from '../front-end.ts';
import {
  isToolPart,
  messagesOf,
  questionAnsweredBy,
  type ToolPart,
  type UiMessage,
  uiMessageSchema,
} from './messages.ts';

/** Its other fields may be those of `/chat`. */
export const uiRequestSchema = z.looseObject({
  id: chatIdSchema,
  messages: listOf(uiMessageSchema, MAX_MESSAGES),
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: z.string().optional(),
  reset_step: z.boolean().optional().describe('The client knows `reset-step`, as `ai` does from version 7.'),
});

const toolFields = clientToolSchema.shape.function;

/** assistant-ui's tools, which it sends by name even when it has none. */
const namedToolsSchema = z.object({ tools: z.record(toolFields.shape.name, toolFields.omit({ name: true })) });

/** What assistant-ui lets a page say about the provider. */
const PROVIDER_FIELDS = ['config.apiKey', 'config.baseUrl', 'callSettings.headers'];

export type UiRequest = z.output<typeof uiRequestSchema>;

export const labelOf = (chatId: string): string => `ai-sdk:${chatId}`;

/** The answer that the client will add to, if any. It is the last message, unless a call of an earlier one was answered. */
export function extendedAnswer({ messages, trigger, messageId }: UiRequest): UiMessage | undefined {
  const message = (messageId && messages.find(({ id }) => id === messageId)) || messages.at(-1);
  return message?.role === 'assistant' && trigger !== 'regenerate-message' ? message : undefined;
}

/** The calls that a new message leaves unanswered. The stream of its answer cannot change their parts. */
export function abandonedCalls(body: UiRequest): string[] {
  const [answer, next] = body.messages.slice(-2);
  if (!answer || next?.role !== 'user' || body.if_busy || extendedAnswer(body)) return [];
  const waits = ({ state }: ToolPart) => state === 'approval-requested' || state === 'input-available';
  return callsIn(answer).filter(waits).map(idOf);
}

export function translate(body: UiRequest): Translation {
  const answer = extendedAnswer(body);
  const history = answer ? body.messages.slice(0, body.messages.indexOf(answer) + 1) : body.messages;
  return {
    settings: settingsOf(body),
    messages: history.map(messagesOf),
    answers: { place: 'messages', callIds: callsIn(answer).map(idOf) },
  };
}

export function requestOf(body: UiRequest, translation: Translation): ProtocolRequest {
  const answer = extendedAnswer(body);
  const calls = callsIn(answer);
  return {
    request: translatedRequest(translation),
    addedTools: namedToolsOf(body),
    approvals: new Map(calls.flatMap(approvalOf)),
    failedCalls: new Set(calls.filter(({ state }) => state === 'output-error').map(idOf)),
    label: labelOf(body.id),
    preface: contextFrom(instructionsIn(body)),
    // A `body` that is given to `sendMessage` does not go with the requests that follow by themselves.
    keepsSettings: true,
    startsAnew: !answer,
  };
}

function settingsOf(body: UiRequest): Setting[] {
  const refused = PROVIDER_FIELDS.find((place) => valueAt(body, place.split('.')));
  if (refused)
    throw new Refusal('invalid_request', `${refused} cannot be set: providers are in the config of the server.`);
  const taken = { ...(isObject(body.tools) && { tools: null }), ...(instructionsIn(body)[0] && { system: null }) };
  return [
    ...aliasesIn(body.callSettings, 'callSettings.'),
    ...aliasesIn(body.config, 'config.'),
    ...settingsIn({ ...body, ...taken }),
  ];
}

/** assistant-ui gathers its `system` from the components of a page, which must not take the place of an agent's prompt. */
const instructionsIn = ({ tools, agent, system }: UiRequest): string[] =>
  isObject(tools) && agent && typeof system === 'string' && system ? [system] : [];

function namedToolsOf(body: UiRequest): ClientTool[] | undefined {
  if (!isObject(body.tools)) return undefined;
  const { tools } = parseRequest(namedToolsSchema, body);
  return Object.entries(tools).map(([name, tool]) => ({ type: 'function', function: { name, ...tool } }));
}

const callsIn = (message?: UiMessage) => message?.parts.filter(isToolPart) ?? [];

const idOf = ({ toolCallId }: ToolPart) => toolCallId;

function approvalOf(part: ToolPart): [string, Approval][] {
  const { toolCallId, state, approval, output } = part;
  const { question } = parseQuestionId(approval?.id ?? '');
  if (questionAnsweredBy(part) !== undefined)
    return [
      [toolCallId, state === 'output-error' ? { question, cancel: true } : { question, approve: true, result: output }],
    ];
  if (state !== 'approval-responded') return [];
  return [[toolCallId, { approve: approval?.approved === true, reason: approval?.reason, question }]];
}
