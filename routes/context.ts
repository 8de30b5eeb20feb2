import type { FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import type { Engine } from '../src/engine.ts';
import type { StreamMode } from '../src/protocol/chat-request.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import type { Caller } from '../src/runs/caller.ts';
import type { AuthSettings } from './credentials.ts';
import type { Metrics } from './operations.ts';

export interface HttpSettings {
  /** Absent where no auth is set up. */
  auth: AuthSettings | undefined;
  allowUnauthenticated: boolean;
  chatPage: boolean;
  corsOrigins: string[];
  heartbeatMs: number;
  streamMode: StreamMode;
}

/** What every route is given. */
export interface RouteContext {
  engine: Engine;
  settings: HttpSettings;
  logger: Logger;
  metrics: Metrics;
}

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
}

export type ById = { Params: { id: string } };

const MAX_HEADER_CHARS = 255;

export function header(
  request: FastifyRequest,
  name: 'Idempotency-Key' | 'Last-Event-ID' | 'X-On-Behalf-Of',
): string | undefined {
  const value = request.headers[name.toLowerCase()]?.toString();
  if (value && value.length > MAX_HEADER_CHARS) {
    throw new Refusal('invalid_request', `${name} may be at most ${MAX_HEADER_CHARS} characters long.`);
  }
  return value || undefined;
}
