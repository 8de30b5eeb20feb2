import type { FastifyInstance } from 'fastify';
import { variablesIn } from '../src/agents/template.ts';
import { valueAt } from '../src/support/json.ts';
import type { RouteContext } from './context.ts';

const wholeList = <Item>(data: Item[]) => ({ data, next_cursor: null });

/** What a caller may use. */
export function catalogRoutes(app: FastifyInstance, { engine }: RouteContext): void {
  app.get('/tools', async () =>
    wholeList(
      engine.tools.list().map(({ name, description, parameters, policy }) => ({
        name,
        description,
        parameters,
        repeatable: policy.repeatable ?? false,
      })),
    ),
  );

  // An agent's prompt and context are the operator's, and are not shown.
  app.get('/agents', async () =>
    wholeList(
      engine.agents.list().map(([name, agent]) => ({
        name,
        description: agent.description ?? '',
        model: agent.model,
        tools: agent.tools,
        locked: engine.agents.lockedIn(agent),
        variables: variablesIn(agent.system).filter(
          (variable) => valueAt(agent.context, variable.split('.')) === undefined,
        ),
      })),
    ),
  );

  app.get('/models', async () =>
    wholeList(
      (engine.agents.required ? [] : engine.models.list()).map((id) => ({
        id,
        provider: id.slice(0, id.indexOf('/')),
        default: id === engine.models.defaultModel,
      })),
    ),
  );
}
