import type { Done, Pending, RunError, RunStatus } from './events.ts';
import type { FileInfo } from './files.ts';

export const WEBHOOK_TYPES = ['run.paused', 'run.ended'] as const;

export type WebhookType = (typeof WEBHOOK_TYPES)[number];

type WithoutMessages<Data> = Omit<Data, 'messages' | 'history' | 'joining'>;

interface About {
  run_id: string;
  owner: string;
  status: RunStatus;
  /** Those that the run's tools have made. */
  files?: FileInfo[];
  /** The fields that were too large to send. `GET /runs/:id` has them. */
  omitted?: string[];
}

export type PausedData = About &
  Omit<WithoutMessages<Done>, 'pending'> & { pending: (Pending & { name: string; arguments: string })[] };

/** A run that was given up without being read has little more than `code`, `content` and `retryable`. */
export type EndedData = About & Partial<WithoutMessages<Done> & WithoutMessages<RunError>>;

/** The body of a webhook. */
export type WebhookEvent =
  | { type: 'run.paused'; timestamp: string; data: PausedData }
  | { type: 'run.ended'; timestamp: string; data: EndedData };
