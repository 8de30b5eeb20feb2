import type {
  AdminRun,
  ApprovalPage,
  FailingWebhook,
  Health,
  ModelCall,
  ModelCallQuery,
} from '../src/protocol/admin.ts';
import type { Accepted } from '../src/protocol/events.ts';
import type { ExportOptions } from '../src/protocol/export.ts';
import type { FileForm } from '../src/protocol/files.ts';
import type { Page, Paging } from '../src/protocol/pages.ts';
import type {
  AllRunsOptions,
  AllRunsPage,
  Overview,
  OverviewOptions,
  UsageOptions,
  UsagePage,
} from '../src/protocol/usage.ts';
import { readExport } from './export.ts';
import { type ClientOptions, json, pathOf } from './http.ts';

/** The routes under `/admin`. */
export function adminClient(options: ClientOptions) {
  const get = <Reply>(segments: string[], query?: object) =>
    json<Reply>(options, { path: pathOf(['admin', ...segments], query) });

  return {
    runs: {
      list: (query?: AllRunsOptions) => get<AllRunsPage>(['runs'], query),
      /** With its hidden tools, and its timeline. */
      get: (id: string, query?: { files?: FileForm }) => get<AdminRun>(['runs', id], query),
      /** What call `n`, counted from 0, sent, and what came back. */
      modelCall: (id: string, n: number, query?: Partial<ModelCallQuery>) =>
        get<ModelCall>(['runs', id, 'model-calls', String(n)], query),
      cancel: (id: string) =>
        json<Accepted>(options, { method: 'POST', path: pathOf(['admin', 'runs', id, 'cancel']) }),
    },
    usage: (query?: UsageOptions) => get<UsagePage>(['usage'], query),
    overview: (query?: OverviewOptions) => get<Overview>(['overview'], query),
    exportOwner: (owner: string, query?: ExportOptions) =>
      readExport(options, { path: pathOf(['admin', 'owners', '-', 'export'], { ...query, owner }) }),
    /** It takes as long as there is data to erase, so it has no timeout. */
    deleteOwner: (owner: string) =>
      json<void>(options, { method: 'DELETE', path: pathOf(['admin', 'owners', '-'], { owner }), signal: undefined }),
    approvals: (query?: Paging) => get<ApprovalPage>(['approvals'], query),
    /** As the node that answers finds it. */
    health: () => get<Health>(['health']),
    webhooks: (query?: Paging & Partial<Pick<FailingWebhook, 'status'>>) =>
      get<Page<FailingWebhook>>(['webhooks'], query),
  };
}
