import type { z } from 'zod';
import { type Caller, checkAdmin } from '../../src/policy/caller.ts';
import {
  type AdminRun,
  type ApprovalPage,
  approvalsQuery,
  type FailingWebhook,
  type Health,
  type ModelCall,
  type ModelCallQuery,
  modelCallQuery,
  noQuery,
  webhooksQuery,
} from '../../src/protocol/admin.ts';
import type { Accepted } from '../../src/protocol/events.ts';
import { type ExportLine, type ExportOptions, exportOptions, ownerQuery } from '../../src/protocol/export.ts';
import type { FileForm } from '../../src/protocol/files.ts';
import type { Page, Paging } from '../../src/protocol/pages.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import { runQuery } from '../../src/protocol/queries.ts';
import {
  type AllRunsOptions,
  type AllRunsPage,
  allRunsQuery,
  type Overview,
  type OverviewOptions,
  overviewQuery,
  type UsageOptions,
  type UsagePage,
  usageQuery,
} from '../../src/protocol/usage.ts';
import { asJson } from '../../src/support/json.ts';
import { filled } from '../../src/support/slots.ts';
import type { Runtime } from '../runtime.ts';
import { type CallOptions, callsOn, linesFor, queryOf } from './calls.ts';

/** The routes under `/admin`. Filters and the caller are separate arguments, since each may have an `owner`. */
export interface AdminEngine {
  runs: {
    list(query?: AllRunsOptions, options?: CallOptions): Promise<AllRunsPage>;
    get(id: string, query?: { files?: FileForm }, options?: CallOptions): Promise<AdminRun>;
    modelCall(id: string, n: number, query?: Partial<ModelCallQuery>, options?: CallOptions): Promise<ModelCall>;
    cancel(id: string, options?: CallOptions): Promise<Accepted>;
  };
  usage(query?: UsageOptions, options?: CallOptions): Promise<UsagePage>;
  overview(query?: OverviewOptions, options?: CallOptions): Promise<Overview>;
  exportOwner(owner: string, query?: ExportOptions, options?: CallOptions): Promise<AsyncIterable<ExportLine>>;
  deleteOwner(owner: string, options?: CallOptions): Promise<void>;
  approvals(query?: Paging, options?: CallOptions): Promise<ApprovalPage>;
  health(options?: CallOptions): Promise<Health>;
  webhooks(
    query?: Paging & Partial<Pick<FailingWebhook, 'status'>>,
    options?: CallOptions,
  ): Promise<Page<FailingWebhook>>;
}

const filters = <Schema extends z.ZodType>(schema: Schema, query: object = {}) => parseRequest(schema, asJson(query));
const named = (owner: string) => filters(ownerQuery.required(), { owner }).owner;

/** @internal */
export function adminEngine(runtime: Runtime): AdminEngine {
  const { core } = runtime;
  const callAs = callsOn(runtime);
  const asAdmin = <Result>(options: CallOptions | undefined, work: (caller: Caller) => Promise<Result> | Result) =>
    callAs(options, (caller) => {
      checkAdmin(caller);
      queryOf(noQuery, options);
      return work(caller);
    });

  return {
    runs: {
      list: (query, options) =>
        asAdmin(options, async (admin) =>
          structuredClone(await core.runList.page(admin, filters(allRunsQuery, query))),
        ),
      get: (id, query, options) =>
        asAdmin(options, async (admin) => {
          const { files } = filters(runQuery.strict(), query);
          return structuredClone(await core.files.inline(await core.adminRuns.read(admin, id), files));
        }),
      modelCall: (id, n, query, options) =>
        asAdmin(options, async (admin) => {
          const { value, fillings } = await core.adminRuns.modelCall(
            admin,
            id,
            String(n),
            filters(modelCallQuery, query),
          );
          return filled(value, fillings);
        }),
      cancel: (id, options) =>
        asAdmin(options, async (admin) => ({ run_id: id, status: await core.adminRuns.cancel(admin, id) })),
    },
    usage: (query, options) => asAdmin(options, () => core.usage.totals(filters(usageQuery, query))),
    overview: (query, options) => asAdmin(options, () => core.usage.overview(filters(overviewQuery, query))),
    exportOwner: (owner, query, options) =>
      asAdmin(options, (admin) => linesFor(core.owners.export(admin, named(owner), filters(exportOptions, query)))),
    deleteOwner: (owner, options) => asAdmin(options, (admin) => core.owners.delete(admin, named(owner))),
    approvals: (query, options) =>
      asAdmin(options, (admin) => core.attention.approvals(admin, filters(approvalsQuery, query))),
    health: (options) => asAdmin(options, () => core.attention.health()),
    webhooks: (query, options) => asAdmin(options, () => core.attention.webhooks(filters(webhooksQuery, query))),
  };
}
