import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ConfigError, messageOf } from '../../src/support/errors.ts';
import type { Tool, ToolSource } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { dispatcherFor } from '../http/dispatcher.ts';
import { isWebUrl } from '../http/send.ts';
import { isAddress, type OpenApiConfig } from './config.ts';
import { Documents } from './documents.ts';
import { downloader } from './download.ts';
import { toolsOf } from './tools.ts';

export { type OpenApiConfig, openApiSchema } from './config.ts';

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 30_000;

export function openApiSource(name: string, config: OpenApiConfig, environment: ToolEnvironment): ToolSource {
  return new OpenApiSource(name, config, environment);
}

/** Loads its spec once. One that has to be fetched is tried until it loads. */
class OpenApiSource implements ToolSource {
  readonly name: string;
  tools: readonly Tool[] = [];
  problem: string | undefined = 'Its spec is not loaded yet.';
  private readonly config: OpenApiConfig;
  private readonly environment: ToolEnvironment;
  private readonly url: URL;
  private readonly closed = new AbortController();
  private retry: NodeJS.Timeout | undefined;

  constructor(name: string, config: OpenApiConfig, environment: ToolEnvironment) {
    this.name = name;
    this.config = config;
    this.environment = environment;
    const spec = String(config.spec);
    this.url = isAddress(spec) ? new URL(spec) : pathToFileURL(resolve(environment.baseDir, spec));
    this.url.hash = '';
  }

  async start(onToolsChanged: () => void): Promise<void> {
    try {
      await this.load();
    } catch (error) {
      // A local file will not mend itself. Whatever a server sent, it may send something better later.
      if (error instanceof ConfigError && !isWebUrl(this.url)) throw error;
      this.tryAgain(error, FIRST_RETRY_MS, onToolsChanged);
    }
  }

  async close(): Promise<void> {
    clearTimeout(this.retry);
    this.closed.abort();
  }

  private async load(): Promise<void> {
    const { name, config, environment } = this;
    const documents = new Documents(downloader(config, dispatcherFor(environment.env), this.closed.signal));
    this.tools = await toolsOf(name, config, { root: await documents.open(this.url), documents }, environment);
    this.problem = undefined;
  }

  private tryAgain(error: unknown, delayMs: number, onLoaded: () => void): void {
    if (this.closed.signal.aborted) return;
    const problem = messageOf(error);
    if (problem !== this.problem) this.environment.logger.warn(`The tools of ${this.name} are unavailable: ${problem}`);
    this.problem = problem;
    const failed = (next: unknown) => this.tryAgain(next, Math.min(delayMs * 2, MAX_RETRY_MS), onLoaded);
    this.retry = setTimeout(() => this.load().then(onLoaded).catch(failed), delayMs).unref();
  }
}
