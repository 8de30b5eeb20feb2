import { z } from 'zod';
import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import { quote, suggestion } from '../../../src/support/text.ts';
import type { App, RouteContext } from '../../context.ts';
import { SCHEMAS } from '../../schemas.ts';
import { tags } from '../fields.ts';
import { openAiRefusals } from './errors.ts';

export function modelRoutes(app: App, context: RouteContext): void {
  const { core } = context;
  const options = openAiRefusals(context);

  app.route({
    method: 'GET',
    url: '/v1/models',
    ...options,
    schema: {
      operationId: 'listOpenAiModels',
      tags,
      summary: "List agents and models, in OpenAI's protocol",
      response: { 200: SCHEMAS.OpenAiModelList },
    },
    handler: async ({ caller }) => ({ object: 'list', data: modelsOf(core, caller) }),
  });

  app.route({
    method: 'GET',
    // An id has slashes, which only some clients encode.
    url: '/v1/models/*',
    ...options,
    schema: {
      operationId: 'getOpenAiModel',
      tags,
      summary: "Read one of the listed agents and models, in OpenAI's protocol",
      params: z.looseObject({ path: z.string().describe('Its id.') }),
      response: { 200: SCHEMAS.OpenAiModel },
    },
    handler: async ({ caller, params }) => {
      const wanted = String(params['*']);
      const models = modelsOf(core, caller);
      const model = models.find(({ id }) => id === wanted);
      if (model) return model;
      const nearest = suggestion(
        wanted,
        models.map(({ id }) => id),
      );
      throw new Refusal('not_found', `No agent or model ${quote(wanted)} is listed.${nearest}`, { field: 'model' });
    },
  });
}

function modelsOf({ catalog }: Core, caller: Caller) {
  const agents = catalog.agents(caller).map(({ name }) => ({ id: name, owned_by: 'stepstream' }));
  const models = catalog.models(caller).map(({ id, provider }) => ({ id, owned_by: provider }));
  return [...agents, ...models].map((each) => ({ ...each, object: 'model', created: 0 }));
}
