import type { Setup } from './runtime.ts';

/** A shorter value is too likely to be an ordinary word as well. */
const MIN_SECRET_CHARS = 12;

/** Blanks out every secret that the operator has given us, should a tool or a library repeat one. */
export function redactorFor({ env, settings, config }: Setup): (text: string) => string {
  const known = [
    ...Object.entries(env).flatMap(([name, value]) =>
      /_(API_KEY|SECRET|TOKEN|PASSWORD)$/.test(name) ? value?.trim() : [],
    ),
    ...Object.values(config.providers).map(({ apiKey }) => apiKey),
    ...settings.API_KEYS.map(({ key }) => key),
    URL.parse(settings.DATABASE_URL)?.password,
  ];
  const secrets = [...new Set(known)].filter((value): value is string => (value?.length ?? 0) >= MIN_SECRET_CHARS);
  return (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text);
}
