import type { FastifyInstance } from 'fastify';
import type { RouteContext } from '../context.ts';
import { agUiRoutes } from './ag-ui/routes.ts';
import { aiSdkRoutes } from './ai-sdk/routes.ts';
import { openAiRoutes } from './openai/routes.ts';

/** The same runs, for clients that speak another protocol. */
export function protocolRoutes(app: FastifyInstance, context: RouteContext): void {
  openAiRoutes(app, context);
  aiSdkRoutes(app, context);
  agUiRoutes(app, context);
}
