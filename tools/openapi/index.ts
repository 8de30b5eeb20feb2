import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { clock, type Timer } from '../../src/support/clock.ts';
import { ConfigError, messageOf } from '../../src/support/errors.ts';
import { backoff } from '../../src/support/timers.ts';
import { isWebUrl } from '../../src/support/urls.ts';
import type { Tool, ToolSource } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { isAddress, type OpenApiConfig } from './config.ts';
import { Documents, type Download } from './documents.ts';
import { downloader } from './download.ts';
import { toolsOf } from './tools.ts';

export { type OpenApiConfig, openApiSchema } from './config.ts';

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 30_000;

export function openApiSource(name: string, config: OpenApiConfig, environment: ToolEnvironment): ToolSource {
  return new OpenApiSource(name, config, environment);
}

/** Loads its spec once. Whatever has to be fetched for that is tried until it comes. */
class OpenApiSource implements ToolSource {
  readonly name: string;
  tools: readonly Tool[] = [];
  problem: string | undefined = 'Its spec is not loaded yet.';
  readonly #config: OpenApiConfig;
  readonly #environment: ToolEnvironment;
  readonly #url: URL;
  readonly #closed = new AbortController();
  /** The parts of the spec that the tools have had to do without. */
  #missed: URL[] = [];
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
      if (error instanceof ConfigError && !isWebUrl(this.#url) && this.#missed.length === 0) throw error;
      this.#fail(error);
    }
    this.#tryAgain(0, onToolsChanged);
  }

  async close(): Promise<void> {
    clock.cancel(this.#retry);
    this.#closed.abort();
  }

  #downloader(): Download {
    return downloader(this.#config, this.#environment.network.dispatcher, this.#closed.signal);
  }

  async #load(): Promise<void> {
    const documents = new Documents(this.#downloader());
    this.#missed = documents.missed;
    this.tools = await toolsOf(
      this.name,
      this.#config,
      { root: await documents.open(this.#url), documents },
      this.#environment,
    );
    this.problem = undefined;
  }

  #fail(error: unknown): void {
    const problem = messageOf(error);
    if (problem !== this.problem && !this.#closed.signal.aborted)
      this.#environment.logger.warn(`The tools of ${this.name} are unavailable: ${problem}`);
    this.problem = problem;
  }

  #tryAgain(retry: number, onLoaded: () => void): void {
    if (this.#closed.signal.aborted || (!this.problem && this.#missed.length === 0)) return;
    const attempt = async () => {
      if (this.problem || (await this.#isAnyMissedBack()))
        await this.#load()
          .then(onLoaded)
          .catch((error: unknown) => this.#fail(error));
      this.#tryAgain(retry + 1, onLoaded);
    };
    this.#retry = clock.after(backoff(retry, FIRST_RETRY_MS, MAX_RETRY_MS), attempt).unref();
  }

  #isAnyMissedBack(): Promise<boolean> {
    return Promise.any(this.#missed.map(this.#downloader())).then(Boolean, () => false);
  }
}
