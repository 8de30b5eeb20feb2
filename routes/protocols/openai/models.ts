import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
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
}

function modelsOf({ catalog }: Core, caller: Caller) {
  const agents = catalog.agents(caller).map(({ name }) => ({ id: name, owned_by: 'stepstream' }));
  const models = catalog.models(caller).map(({ id, provider }) => ({ id, owned_by: provider }));
  return [...agents, ...models].map((each) => ({ ...each, object: 'model', created: 0 }));
}
