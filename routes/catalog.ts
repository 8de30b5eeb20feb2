import type { FastifyInstance } from 'fastify';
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

  app.get('/models', async () =>
    wholeList(
      engine.models
        .list()
        .map((id) => ({ id, provider: id.slice(0, id.indexOf('/')), default: id === engine.models.defaultModel })),
    ),
  );
}
