import { waitingCalls } from '../../log/calls.ts';
import type { RunState } from '../../log/state.ts';
import type { ProviderHealth } from '../../model/health.ts';
import { type Caller, mayAnswer } from '../../policy/caller.ts';
import type { Approval, ApprovalPage, FailingWebhook, Health, WebhooksQuery } from '../../protocol/admin.ts';
import { type Page, type PageQuery, pageOf } from '../../protocol/pages.ts';
import { stepId } from '../../protocol/stream.ts';
import { clock } from '../../support/clock.ts';
import type { Redact } from '../../support/redact.ts';
import type { Dependencies } from '../dependencies.ts';
import { logAccess } from './audit.ts';
import { readEach } from './readable.ts';

const iso = (time: number) => new Date(time).toISOString();

/** What may need an operator: approvals that wait, and what the server depends on that fails. */
export class Attention {
  readonly #deps: Dependencies;
  readonly #providers: ProviderHealth;
  readonly #redact: Redact;
  readonly #startedAt = clock.now();

  constructor(deps: Dependencies, providers: ProviderHealth, redact: Redact) {
    this.#deps = deps;
    this.#providers = providers;
    this.#redact = redact;
  }

  /** The limit counts runs, the newest first. Each may wait for several approvals. */
  async approvals(admin: Caller, { limit, cursor }: PageQuery): Promise<ApprovalPage> {
    const { store, feeds, logger } = this.#deps;
    const page = pageOf(await store.listings.awaitingApproval(limit + 1, cursor), limit, (id) => id);
    const view = ({ state }: { state: RunState }) => {
      const approvals = approvalsOf(state, admin);
      if (approvals.length > 0)
        logAccess(logger, admin, { action: 'read_approvals', owner: state.owner, run_id: state.id });
      return approvals;
    };
    return { ...page, ...(await readEach(page.data, (id) => feeds.use(id, view))) };
  }

  health(): Health {
    const { worker, models, tools } = this.#deps;
    return {
      node: worker.node,
      started_at: iso(this.#startedAt),
      providers: models.providerNames.map((name) => {
        const { error, ...report } = this.#providers.report(name);
        return { ...report, error: error && { ...error, message: this.#redact(error.message) } };
      }),
      tool_sources: tools.sources.map(({ name, problem, perOwner, tools: listed }) => ({
        name,
        status: problem ? 'down' : perOwner ? 'per_owner' : 'up',
        tools: listed.length,
        error: problem && this.#redact(problem),
      })),
    };
  }

  /** The newest first. The limit counts events, each of which may fail at several receivers. */
  async webhooks({ limit, cursor, status }: WebhooksQuery): Promise<Page<FailingWebhook>> {
    const failing = await this.#deps.store.outbox.failing(limit + 1, cursor, status);
    const page = pageOf([...new Set(failing.map(({ id }) => id))], limit, (id) => id);
    const data = failing
      .filter(({ id }) => page.data.includes(id))
      .map(
        ({ runId, createdAt, failedAt, dueAt, failure, ...webhook }): FailingWebhook => ({
          ...webhook,
          run_id: runId,
          status: dueAt === null ? 'given_up' : 'retrying',
          error: failure,
          created_at: iso(createdAt),
          failed_at: iso(failedAt),
          next_attempt_at: dueAt === null ? undefined : iso(dueAt),
        }),
      );
    return { ...page, data };
  }
}

function approvalsOf(state: RunState, admin: Caller): Approval[] {
  return waitingCalls(state).flatMap(({ step, name, wait, via, revised, arguments: written }) =>
    wait?.kind === 'approval'
      ? {
          run_id: state.id,
          owner: state.owner,
          agent: via ? via.origin.agent : state.spec.agent,
          conversation_id: state.conversation?.id,
          step_id: stepId(step),
          name,
          arguments: revised ?? written,
          role: wait.role,
          created_at: state.steps[step]?.created_at ?? iso(state.createdAt),
          expires_at: iso(wait.expiresAt),
          may_answer: mayAnswer(admin, state, wait.role),
        }
      : [],
  );
}
