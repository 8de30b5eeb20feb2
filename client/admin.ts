import type { ClientOptions } from './http.ts';

/** The routes under `/admin`. */
export function adminClient(_options: ClientOptions) {
  return {};
}
