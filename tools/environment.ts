import type { Logger } from 'pino';

/** What a kind of tool is given to set itself up. */
export interface ToolEnvironment {
  env: Record<string, string | undefined>;
  /** The config file's folder. Relative paths start from it. */
  baseDir: string;
  logger: Logger;
}
