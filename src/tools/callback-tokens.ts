import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Redact } from '../support/redact.ts';

/** Only letters, digits and underscores, which no URL, form or JSON spells in another way. */
const TOKEN = /callback_([0-9A-Z]{26})_(\d{1,9})_[0-9a-f]{40}/g;

/** Which call a token answers. */
export interface CallAddress {
  runId: string;
  step: number;
}

/** A token is its call's address and a signature. So none is stored, and every attempt at a call has the same. */
export class CallbackTokens {
  readonly #key: string;

  constructor(key: string) {
    this.#key = key;
  }

  of({ runId, step }: CallAddress): string {
    const address = `callback_${runId}_${step}`;
    return `${address}_${createHmac('sha256', this.#key).update(address).digest('hex').slice(0, 40)}`;
  }

  /** Nothing, unless the token is one of ours. */
  read(token: string): CallAddress | undefined {
    const [[, runId, step] = []] = token.matchAll(TOKEN);
    if (!runId) return undefined;
    const address = { runId, step: Number(step) };
    const [given, expected] = [Buffer.from(token), Buffer.from(this.of(address))];
    return given.length === expected.length && timingSafeEqual(given, expected) ? address : undefined;
  }
}

/** A service that refuses a request often repeats it, token and all. */
export const withoutCallbackTokens: Redact = (text) => text.replace(TOKEN, '[secret]');
