import { noQuery } from '../../src/protocol/admin.ts';
import type { App, RouteContext } from '../context.ts';
import { attentionRoutes } from './attention.ts';
import { ownerRoutes } from './owners.ts';
import { runListRoutes } from './run-list.ts';
import { adminRunRoutes } from './runs.ts';
import { usageRoutes } from './usage.ts';

const GROUPS = [runListRoutes, adminRunRoutes, usageRoutes, attentionRoutes, ownerRoutes];

/** Every route under `/admin` gets its access rule here, so that none can be left without. */
export function adminRoutes(app: App, context: RouteContext): void {
  app.addHook('onRoute', (route) => {
    if (!route.url.startsWith('/admin/')) return;
    route.config = { ...route.config, access: 'admin' };
    route.schema = { querystring: noQuery, ...route.schema, tags: ['Admin'] };
  });
  for (const declare of GROUPS) declare(app, context);
}
