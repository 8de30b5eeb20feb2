import { branchRunsQuery, conversationsQuery, messagesQuery } from '../src/protocol/queries.ts';
import type { App, RouteContext } from './context.ts';
import { deliver } from './deliver.ts';
import { byId, noContent, SCHEMAS } from './schemas.ts';
import { sendJson } from './send-json.ts';

const tags = ['Conversations'];

export function conversationRoutes(app: App, context: RouteContext): void {
  const { conversations, runs } = context.core;

  app.route({
    method: 'GET',
    url: '/conversations',
    schema: {
      operationId: 'listConversations',
      tags,
      summary: 'List or search conversations',
      querystring: conversationsQuery,
      response: { 200: SCHEMAS.ConversationList },
    },
    handler: ({ caller, query }) => conversations.list(caller, query),
  });

  app.route({
    method: 'GET',
    url: '/conversations/:id',
    schema: {
      operationId: 'getConversation',
      tags,
      summary: 'Read a conversation',
      params: byId,
      response: { 200: SCHEMAS.Conversation },
    },
    handler: ({ caller, params }) => conversations.read(caller, params.id),
  });

  app.route({
    method: 'PATCH',
    url: '/conversations/:id',
    schema: {
      operationId: 'updateConversation',
      tags,
      summary: 'Change its title or settings',
      params: byId,
      body: SCHEMAS.ConversationPatch,
      response: { 200: SCHEMAS.Conversation },
    },
    handler: ({ caller, params, body }) => conversations.update(caller, params.id, body),
  });

  app.route({
    method: 'DELETE',
    url: '/conversations/:id',
    schema: {
      operationId: 'deleteConversation',
      tags,
      summary: 'Delete a conversation and its runs',
      params: byId,
      response: { 204: noContent('Deleted.') },
    },
    handler: async ({ caller, params }, reply) => {
      await conversations.delete(caller, params.id);
      return reply.code(204).send();
    },
  });

  app.route({
    method: 'GET',
    url: '/conversations/:id/messages',
    schema: {
      operationId: 'listMessages',
      tags,
      summary: 'List the messages of a branch',
      params: byId,
      querystring: messagesQuery,
      response: { 200: SCHEMAS.MessageList },
    },
    handler: async ({ caller, params, query }, reply) => {
      const branch = await conversations.branch(caller, params.id, query.leaf);
      return sendJson(reply, context.core, await branch.messages(query), query.files);
    },
  });

  app.route({
    method: 'GET',
    url: '/conversations/:id/runs',
    schema: {
      operationId: 'listBranchRuns',
      tags,
      summary: 'List the runs of a branch, with their steps',
      params: byId,
      querystring: branchRunsQuery,
      response: { 200: SCHEMAS.BranchRunList },
    },
    handler: async ({ caller, params, query }, reply) => {
      const branch = await conversations.branch(caller, params.id, query.leaf);
      return sendJson(reply, context.core, await branch.runs(query), query.files);
    },
  });

  app.route({
    method: 'POST',
    url: '/conversations/:id/compact',
    schema: {
      operationId: 'compactConversation',
      tags,
      summary: 'Summarise its history now',
      params: byId,
      response: { 200: SCHEMAS.RunResult },
    },
    handler: async ({ caller, params }, reply) => {
      const runId = await conversations.compact(caller, params.id);
      return deliver(context, reply, await runs.followStarted(caller, runId, {}), { stream: false });
    },
  });

  app.route({
    method: 'POST',
    url: '/conversations/:id/cancel',
    schema: {
      operationId: 'cancelConversation',
      tags,
      summary: 'Stop all its runs',
      params: byId,
      response: { 200: SCHEMAS.CancelledRuns },
    },
    handler: async ({ caller, params }) => ({ run_ids: await conversations.cancel(caller, params.id) }),
  });
}
