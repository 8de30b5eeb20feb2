import type { Logger } from 'pino';
import type { Caller } from '../../policy/caller.ts';

export interface Access {
  /** Such as `read_run`. */
  action: string;
  /** Whose things they are. */
  owner: string;
  run_id?: string;
  model_call?: number;
}

/** Logs that an admin has read or changed what is another owner's. Only `LOG_LEVEL=silent` keeps the line back. */
export function logAccess(logger: Logger, admin: Caller, access: Access): void {
  if (access.owner === admin.owner || logger.level === 'silent') return;
  logger
    .child({}, { level: 'info' })
    .info({ admin: admin.owner, ...access, request_id: admin.origin?.requestId }, 'admin access');
}
