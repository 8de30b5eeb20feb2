import type { z } from 'zod';
import { branchMessagesQuery, branchRunsQuery, conversationsQuery } from '../conversations.ts';
import { eventsQuery, runsQuery } from '../runs.ts';
import type { SchemaName } from './schemas.ts';

export interface Row {
  /** The `operationId`. */
  id: string;
  summary: string;
  /** As in the route's `config`. */
  access?: 'public' | 'token' | 'operator';
  query?: z.ZodObject;
  headers?: ('Idempotency-Key' | 'Last-Event-ID')[];
  body?: SchemaName;
  /** A 200 may be JSON, a stream of events, or a file of some media type. */
  json?: SchemaName;
  events?: SchemaName;
  file?: string;
  /** When the answer is a 204. */
  empty?: string;
  /** The media type of refusals, where they have another protocol's shape. */
  refusal?: string;
}

const DELIVERS_RUN = {
  headers: ['Idempotency-Key', 'Last-Event-ID'],
  events: 'RunEvent',
  json: 'RunResult',
} satisfies Partial<Row>;

/** Every route, by section, spelt as the router has it. A test fails if the server has one that is not here. */
// biome-ignore format: a row for each route
export const OPERATIONS: Record<string, Record<string, Row>> = {
  Runs: {
    'POST /chat': { id: 'chat', summary: 'Start a run', body: 'ChatRequest', ...DELIVERS_RUN },
    'GET /runs': { id: 'listRuns', summary: 'List runs, newest first, without their text', query: runsQuery, json: 'RunList' },
    'GET /runs/:id': { id: 'getRun', summary: 'Read a run', json: 'Run' },
    'DELETE /runs/:id': { id: 'deleteRun', summary: 'Cancel and delete a run', empty: 'Deleted.' },
    'GET /runs/:id/events': { id: 'followRun', summary: 'Follow a run, from its start or from an event', access: 'token', query: eventsQuery, headers: ['Last-Event-ID'], events: 'RunEvent', empty: 'There is nothing after that event.' },
    'POST /runs/:id/token': { id: 'createReadToken', summary: 'Get a short-lived token that reads this run, for EventSource', json: 'ReadToken' },
    'POST /runs/:id/cancel': { id: 'cancelRun', summary: 'Stop a run', json: 'CancelledRun' },
    'POST /runs/:id/resume': { id: 'resumeRun', summary: 'Answer what a run waits for, or take its next step', body: 'ResumeRequest', ...DELIVERS_RUN },
    'POST /runs/:id/undo': { id: 'undoIteration', summary: "Take back a paused run's last iteration", headers: ['Idempotency-Key'], json: 'UndoResult' },
  },
  Conversations: {
    'GET /conversations': { id: 'listConversations', summary: 'List conversations', query: conversationsQuery, json: 'ConversationList' },
    'GET /conversations/:id': { id: 'getConversation', summary: 'Read a conversation', json: 'Conversation' },
    'PATCH /conversations/:id': { id: 'updateConversation', summary: 'Change its title or settings', body: 'ConversationPatch', json: 'Conversation' },
    'DELETE /conversations/:id': { id: 'deleteConversation', summary: 'Delete a conversation and its runs', empty: 'Deleted.' },
    'GET /conversations/:id/messages': { id: 'listMessages', summary: 'List the messages of a branch', query: branchMessagesQuery, json: 'MessageList' },
    'GET /conversations/:id/runs': { id: 'listBranchRuns', summary: 'List the runs of a branch, with their steps', query: branchRunsQuery, json: 'BranchRunList' },
    'POST /conversations/:id/compact': { id: 'compactConversation', summary: 'Summarise its history now', json: 'RunResult' },
    'POST /conversations/:id/cancel': { id: 'cancelConversation', summary: 'Stop all its runs', json: 'CancelledRuns' },
  },
  Account: {
    'GET /tools': { id: 'listTools', summary: 'List the tools that you may use', json: 'ToolList' },
    'GET /models': { id: 'listModels', summary: 'List the models that you may use', json: 'ModelList' },
    'GET /agents': { id: 'listAgents', summary: 'List the agents that you may use', json: 'AgentList' },
    'GET /usage': { id: 'getUsage', summary: "Read today's usage, and your limits", json: 'UsageReport' },
    'DELETE /owner': { id: 'deleteOwner', summary: 'Delete all your runs and conversations', empty: 'Deleted.' },
  },
  'Other protocols': {
    'POST /v1/chat/completions': { id: 'createChatCompletion', summary: "Run a model or an agent, in OpenAI's protocol", headers: ['Idempotency-Key'], body: 'ChatCompletionRequest', json: 'ProtocolObject', events: 'ProtocolObject', refusal: 'application/json' },
    'GET /v1/models': { id: 'listOpenAiModels', summary: "List agents and models, in OpenAI's protocol", json: 'ProtocolObject', refusal: 'application/json' },
    'POST /ai-sdk/chat': { id: 'sendUiMessages', summary: "Start or continue a run, for the AI SDK's useChat", body: 'UiChatRequest', events: 'ProtocolObject', refusal: 'text/plain' },
    'GET /ai-sdk/chat/:chat/stream': { id: 'resumeUiStream', summary: "Replay and follow a chat's unfinished run", events: 'ProtocolObject', empty: 'You have no unfinished run in that chat.', refusal: 'text/plain' },
    'POST /ai-sdk/chat/:chat/stop': { id: 'stopUiChat', summary: "Cancel a chat's unfinished run", empty: 'Cancelled, if you had one.', refusal: 'text/plain' },
    'POST /ag-ui': { id: 'runAgUiAgent', summary: 'Start or continue a run, for an AG-UI client', body: 'RunAgentInput', events: 'ProtocolObject', refusal: 'application/json' },
  },
  Operations: {
    'GET /health': { id: 'getHealth', summary: 'Ask whether the process serves', access: 'public', json: 'Health' },
    'GET /ready': { id: 'getReadiness', summary: 'Ask whether this node should be sent new work', access: 'public', json: 'Health' },
    'GET /metrics': { id: 'getMetrics', summary: "Read this node's Prometheus metrics", access: 'operator', file: 'text/plain' },
    'GET /openapi.json': { id: 'getDocument', summary: 'Read the OpenAPI document', access: 'public', file: 'application/json' },
    'GET /docs': { id: 'getReference', summary: 'Read the reference page', access: 'public', file: 'text/html' },
  },
  'Chat page': {
    'GET /': { id: 'getChatPage', summary: 'Open the chat page, unless CHAT_PAGE is false', access: 'public', file: 'text/html' },
    'GET /assets/page.js': { id: 'getChatPageScript', summary: 'Read its script', access: 'public', file: 'text/javascript' },
    'GET /assets/page.css': { id: 'getChatPageStyle', summary: 'Read its style sheet', access: 'public', file: 'text/css' },
    'GET /assets/icon.svg': { id: 'getChatPageIcon', summary: 'Read its icon', access: 'public', file: 'image/svg+xml' },
    'GET /assets/licenses.txt': { id: 'getChatPageLicenses', summary: 'Read the licences of the packages in its script', access: 'public', file: 'text/plain' },
  },
};
