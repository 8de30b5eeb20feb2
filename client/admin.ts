import type { Approval, FailingWebhook, Health } from '../src/protocol/admin.ts';
import type { Page } from '../src/protocol/pages.ts';
import { type ClientOptions, json, pathOf } from './http.ts';

type Paging = { limit?: number; cursor?: string | null };

/** The routes under `/admin`. */
export function adminClient(options: ClientOptions) {
  const get = <Reply>(segments: string[], query?: object) =>
    json<Reply>(options, { path: pathOf(['admin', ...segments], query) });

  return {
    approvals: (query?: Paging) => get<Page<Approval>>(['approvals'], query),
    /** As the node that answers finds it. */
    health: () => get<Health>(['health']),
    webhooks: (query?: Paging & Partial<Pick<FailingWebhook, 'status'>>) =>
      get<Page<FailingWebhook>>(['webhooks'], query),
  };
}
