import { z } from 'zod';
import { modelCallQuery } from '../../src/protocol/admin.ts';
import { runQuery } from '../../src/protocol/queries.ts';
import type { App, RouteContext } from '../context.ts';
import { byId, SCHEMAS } from '../schemas.ts';
import { sendJson, sendSlotted } from '../send-json.ts';

/** One run, whoever owns it. */
export function adminRunRoutes(app: App, { core }: RouteContext): void {
  const { adminRuns } = core;

  app.route({
    method: 'GET',
    url: '/admin/runs/:id',
    schema: {
      operationId: 'adminGetRun',
      summary: "Read any owner's run, with its hidden tools and its timeline",
      params: byId,
      querystring: runQuery.strict(),
      response: { 200: SCHEMAS.AdminRun },
    },
    handler: async ({ caller, params, query }, reply) =>
      sendJson(reply, core, await adminRuns.read(caller, params.id), query.files),
  });

  app.route({
    method: 'GET',
    url: '/admin/runs/:id/model-calls/:n',
    schema: {
      operationId: 'adminGetModelCall',
      summary: 'Read what a model call sent, as it was then, and what came back',
      params: byId.extend({ n: z.string().describe('Counts the calls from 0, as `model_calls` lists them.') }),
      querystring: modelCallQuery,
      response: { 200: SCHEMAS.ModelCall },
    },
    handler: async ({ caller, params, query }, reply) =>
      sendSlotted(reply, core, await adminRuns.modelCall(caller, params.id, params.n, query)),
  });

  app.route({
    method: 'POST',
    url: '/admin/runs/:id/cancel',
    schema: {
      operationId: 'adminCancelRun',
      summary: "Stop any owner's run",
      params: byId,
      response: { 200: SCHEMAS.CancelledRun },
    },
    handler: async ({ caller, params: { id } }) => ({ run_id: id, status: await adminRuns.cancel(caller, id) }),
  });
}
