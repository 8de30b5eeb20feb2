import { Refusal } from '../../../src/protocol/refusal.ts';
import { quote } from '../../../src/support/text.ts';
import type { ToolEnvironment } from '../../environment.ts';
import type { OAuthSettings } from './config.ts';
import { AuthFailure } from './credentials.ts';
import type { Flows } from './flows.ts';

/** One server's OAuth: its settings, and its flows, which are loaded when first needed because the SDK is large. */
export class OAuth {
  readonly name: string;
  readonly serverUrl: URL;
  readonly settings: OAuthSettings;
  readonly #environment: ToolEnvironment;
  #flows: Flows | undefined;

  constructor(name: string, serverUrl: URL, settings: OAuthSettings, environment: ToolEnvironment) {
    this.name = name;
    this.serverUrl = serverUrl;
    this.settings = settings;
    this.#environment = environment;
  }

  /** However a flow fails, that is an `AuthFailure` which says why. */
  async use<T>(work: (flows: Flows) => Promise<T>): Promise<T> {
    const [{ Flows }, { reasonOf }] = await Promise.all([import('./flows.ts'), import('./failures.ts')]);
    try {
      this.#flows ??= new Flows(this.serverUrl, this.settings, this.#environment);
      return await work(this.#flows);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const problem = reasonOf(error);
      this.#environment.logger.warn({ problem }, 'MCP authorisation failed');
      throw new AuthFailure(`The authorisation server of ${quote(this.name)} failed: ${problem}.`);
    }
  }

  async close(): Promise<void> {
    await this.#flows?.close();
  }
}
