// The page on which staff answer refunds.

import type { FastifyInstance, FastifyRequest } from 'fastify';
import { type Engine, type RunRecord, type SignedIn, StepstreamError } from 'stepstream';
import { escaped, page } from './html.ts';

interface Options {
  engine: Engine;
  callerOf(request: FastifyRequest): SignedIn | undefined;
}

type Verdict = { Params: { run: string; step: string }; Body?: { verdict?: string } };

export async function desk(app: FastifyInstance, { engine, callerOf }: Options) {
  app.addHook('onRequest', async ({ user }, reply) => {
    if (!user?.isStaff) return page(reply.code(403), 'For staff only', '');
  });

  app.get('/desk', async (request, reply) => {
    const staff = callerOf(request);
    const { data } = await engine.runs.list({ ...staff, status: 'paused' });
    const runs = await Promise.all(data.map(({ id }) => engine.runs.get(id, staff)));
    return page(reply, 'Refunds', runs.flatMap(formsOf).join('') || '<p>Nothing is waiting.</p>');
  });

  app.post<Verdict>('/desk/:run/:step', async (request, reply) => {
    const { run, step } = request.params;
    const answers = [{ step_id: step, approve: request.body?.verdict === 'approve' }];
    try {
      await engine.resume(run, { answers }, callerOf(request));
    } catch (error) {
      if (!(error instanceof StepstreamError)) throw error;
      return page(reply.code(error.status ?? 500), 'Not answered', `<p>${escaped(error.message)}</p>`);
    }
    return reply.redirect('/desk', 303);
  });
}

const formsOf = ({ id, owner, steps }: RunRecord) =>
  steps.flatMap((step) =>
    step.type === 'tool_call' && step.status === 'waiting'
      ? `<form method="post" action="/desk/${id}/${step.id}">${escaped(`${owner}: ${step.arguments}`)}
<button name="verdict" value="approve">Approve</button> <button name="verdict" value="deny">Deny</button></form>`
      : [],
  );
