import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { clock, type Timer } from '../../src/support/clock.ts';
import { ConfigError, messageOf } from '../../src/support/errors.ts';
import { backoff } from '../../src/support/timers.ts';
import type { Tool, ToolSource } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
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
  readonly #config: OpenApiConfig;
  readonly #environment: ToolEnvironment;
  readonly #url: URL;
  readonly #closed = new AbortController();
  #retry: Timer | undefined;

  constructor(name: string, config: OpenApiConfig, environment: ToolEnvironment) {
    this.name = name;
    this.#config = config;
    this.#environment = environment;
    const spec = String(config.spec);
    this.#url = isAddress(spec) ? new URL(spec) : pathToFileURL(resolve(environment.baseDir, spec));
    this.#url.hash = '';
  }

  async start(onToolsChanged: () => void): Promise<void> {
    try {
      await this.#load();
    } catch (error) {
      // A local file will not mend itself. Whatever a server sent, it may send something better later.
      if (error instanceof ConfigError && !isWebUrl(this.#url)) throw error;
      this.#tryAgain(error, 0, onToolsChanged);
    }
  }

  async close(): Promise<void> {
    clock.cancel(this.#retry);
    this.#closed.abort();
  }

  async #load(): Promise<void> {
    const documents = new Documents(
      downloader(this.#config, this.#environment.network.dispatcher, this.#closed.signal),
    );
    this.tools = await toolsOf(
      this.name,
      this.#config,
      { root: await documents.open(this.#url), documents },
      this.#environment,
    );
    this.problem = undefined;
  }

  #tryAgain(error: unknown, retry: number, onLoaded: () => void): void {
    if (this.#closed.signal.aborted) return;
    const problem = messageOf(error);
    if (problem !== this.problem)
      this.#environment.logger.warn(`The tools of ${this.name} are unavailable: ${problem}`);
    this.problem = problem;
    const failed = (next: unknown) => this.#tryAgain(next, retry + 1, onLoaded);
    this.#retry = clock
      .after(backoff(retry, FIRST_RETRY_MS, MAX_RETRY_MS), () => this.#load().then(onLoaded).catch(failed))
      .unref();
  }
}
