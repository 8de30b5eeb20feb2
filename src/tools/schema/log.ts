import type { Logger } from 'pino';

const MAX_LISTED = 20;

/** `subject` is a tool, or a source of tools. */
export function logUnchecked(logger: Logger, subject: string, dropped: string[]): void {
  if (dropped.length === 0) return;
  const fields = { tool: subject, unchecked: dropped.slice(0, MAX_LISTED), count: dropped.length };
  logger.warn(fields, `Parts of the schema of ${subject} are not checked.`);
}

export function logLeftOut(logger: Logger, tool: string, cause: string): void {
  logger.warn({ tool }, `The tool ${tool} is left out: ${cause.replace(/\.$/, '')}.`);
}
