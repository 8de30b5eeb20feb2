import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { FastifyBaseLogger, FastifyInstance, FastifyRequest, FastifyTypeProvider } from 'fastify';
import type { Logger } from 'pino';
import type { Counter, Gauge, Registry } from 'prom-client';
import type { Dispatcher } from 'undici';
import type { z } from 'zod';
import type { Core } from '../src/core.ts';
import type { Caller } from '../src/policy/caller.ts';
import type { StreamMode } from '../src/protocol/chat-request.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import type { Authenticate } from './authenticate.ts';
import type { AuthSettings } from './credentials.ts';

export interface HttpSettings {
  /** With neither of these, no auth is set up. */
  auth: AuthSettings | undefined;
  authenticate: Authenticate | undefined;
  allowUnauthenticated: boolean;
  chatPage: boolean;
  corsOrigins: string[];
  heartbeatMs: number;
  streamMode: StreamMode;
}

/** The metrics that the routes keep, and the registry of them all. */
export interface Metrics {
  openStreams: Gauge;
  activeRuns: Gauge;
  heldBytes: Gauge;
  maxBytes: Gauge;
  refusals: Counter<'code'>;
  registry: Registry;
}

/** What every route is given. */
export interface RouteContext {
  core: Core;
  settings: HttpSettings;
  logger: Logger;
  /** For what a route must fetch. */
  dispatcher: Dispatcher;
  metrics: Metrics;
}

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }

  interface FastifySchema {
    operationId?: string;
    summary?: string;
    tags?: readonly string[];
  }

  interface FastifyContextConfig {
    /** Without it, a route is for any known caller. `token`: a run's read token will do too. */
    access?: 'public' | 'token' | 'operator' | 'admin';
    /** A public route that is told its `caller`, if the request has credentials that hold. */
    welcomesCaller?: true;
    /** A public route with a credential of its own, which other machines may use even where no auth is set up. */
    checksOwnToken?: true;
    /** The schema of refusals, where they have another protocol's shape. */
    refusalType?: z.ZodType | 'text/plain' | 'text/html';
    /** Its body is a file, which its handler reads as it comes. Any other body is JSON. */
    streamsBody?: true;
  }
}

/** Gives a handler the types of the zod schemas that its route declares. */
interface ZodTypes extends FastifyTypeProvider {
  validator: this['schema'] extends z.ZodType ? z.output<this['schema']> : unknown;
}

export type App = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, ZodTypes>;

export const MAX_HEADER_CHARS = 255;

export function header(
  request: Pick<FastifyRequest['raw'], 'headers'>,
  name: 'Idempotency-Key' | 'Last-Event-ID' | 'X-On-Behalf-Of',
): string | undefined {
  const value = request.headers[name.toLowerCase()]?.toString();
  if (value && value.length > MAX_HEADER_CHARS) {
    throw new Refusal('invalid_request', `${name} may be at most ${MAX_HEADER_CHARS} characters long.`);
  }
  return value || undefined;
}
