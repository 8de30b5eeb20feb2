import type { Logger } from 'pino';
import type { Env } from '../src/support/env.ts';

/** What a kind of tool is given to set itself up. */
export interface ToolEnvironment {
  env: Env;
  /** The config file's folder. Relative paths start from it. */
  baseDir: string;
  logger: Logger;
}
