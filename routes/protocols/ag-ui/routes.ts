import type { FastifyInstance } from 'fastify';
import { parseRequest } from '../../../src/protocol/problems.ts';
import type { RouteContext } from '../../context.ts';
import { errorHandler } from '../../errors.ts';
import { streamRun } from '../stream.ts';
import { takeTurn } from '../turn.ts';
import { AgUiEvents, runErrorOf } from './events.ts';
import { runInputSchema, turnOf } from './request.ts';

export function agUiRoutes(app: FastifyInstance, context: RouteContext): void {
  app.post('/ag-ui', { errorHandler: errorHandler(context, runErrorOf) }, async ({ caller, body }, reply) => {
    const input = parseRequest(runInputSchema, body ?? {});
    const turn = turnOf(input);
    const reading = await takeTurn(context.engine, caller, turn);
    const events = new AgUiEvents(reading.reader.feed.state, input);
    // The protocol has no way back into a stream, and its client stops a run by hanging up.
    streamRun(context, reply, reading, events, turn.request.on_disconnect ?? 'cancel');
  });
}
