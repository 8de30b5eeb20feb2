import cors from '@fastify/cors';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { quote } from '../src/support/text.ts';

/** CORS alone only hides the reply: a form on any site could still start a run. So other origins are refused. */
export function guardOrigins(app: FastifyInstance, allowed: string[]): void {
  const anyOrigin = allowed.includes('*');
  app.addHook('onRequest', (request, _, done) => {
    const { origin } = request.headers;
    if (origin === undefined || anyOrigin || allowed.includes(origin) || isOwnPage(request, origin)) return done();
    done(new Refusal('origin_not_allowed', `Requests from ${quote(origin)} are not allowed. Add it to CORS_ORIGINS.`));
  });
  if (allowed.length === 0) return;
  app.register(cors, {
    origin: anyOrigin ? '*' : allowed,
    methods: ['GET', 'POST', 'PATCH', 'DELETE'],
    exposedHeaders: [
      'X-Run-Id',
      'X-Request-Id',
      'Retry-After',
      'X-Should-Retry',
      'X-Ignored-Fields',
      'X-Resumable-Stream-Id',
    ],
    maxAge: 600,
  });
}

function isOwnPage({ headers }: FastifyRequest, origin: string): boolean {
  // The browser's own word holds even where a proxy has rewritten Host.
  const site = headers['sec-fetch-site'];
  return site ? site === 'same-origin' : origin.replace(/^https?:\/\//, '') === headers.host;
}
