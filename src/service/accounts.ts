import type { Caller } from '../policy/caller.ts';
import type { Me } from '../protocol/admin.ts';
import type { OwnUsage, OwnUsageQuery } from '../protocol/usage.ts';
import type { ReadToken } from '../store/read-token-store.ts';
import { clock } from '../support/clock.ts';
import type { Dependencies } from './dependencies.ts';
import { useRun } from './run-access.ts';
import type { UsageReports } from './usage.ts';

const READ_TOKEN_MS = 15 * 60_000;

/** What concerns an owner as a whole, and the tokens with which one lends out a run. */
export class Accounts {
  readonly #deps: Dependencies;
  readonly #reports: UsageReports;

  constructor(deps: Dependencies, reports: UsageReports) {
    this.#deps = deps;
    this.#reports = reports;
  }

  me({ owner, roles = [], isAdmin = false }: Caller): Me {
    return { owner, roles: [...new Set(roles)], admin: isAdmin };
  }

  async usage({ owner }: Caller, query: OwnUsageQuery): Promise<OwnUsage> {
    const { store, quotas } = this.#deps;
    const asksLedger = (query.from ?? query.to ?? query.group_by ?? query.agent ?? query.model) !== undefined;
    const { tokensUsed, tokensReserved, activeRuns, resetsAt } = await store.usage.standing(owner);
    return {
      owner,
      tokens_used: tokensUsed,
      tokens_reserved: tokensReserved,
      active_runs: activeRuns,
      resets_at: new Date(resetsAt).toISOString(),
      limits: {
        tokens_per_day: quotas.tokensPerDay || null,
        concurrent_runs: quotas.concurrentRuns || null,
        runs_per_minute: quotas.runsPerMinute || null,
      },
      ...(asksLedger && (await this.#reports.totals({ ...query, owner }))),
    };
  }

  issueReadToken(caller: Caller, runId: string): Promise<{ token: string; expires_at: string }> {
    return useRun(this.#deps.feeds, caller, runId, async () => {
      const expiresAt = clock.now() + READ_TOKEN_MS;
      return {
        token: await this.#deps.store.readTokens.issue(runId, expiresAt),
        expires_at: new Date(expiresAt).toISOString(),
      };
    });
  }

  findReadToken(token: string, runId: string): Promise<ReadToken | undefined> {
    return this.#deps.store.readTokens.find(token, runId);
  }
}
