import type { Env } from '../../src/support/env.ts';
import { ConfigError } from '../../src/support/errors.ts';
import { quote } from '../../src/support/text.ts';

export interface TraceSettings {
  url: string;
  protocol: 'http/protobuf' | 'http/json';
  serviceName: string | undefined;
}

/** Where the standard variables say that spans should go. `undefined` if nowhere. */
export function traceSettings(env: Env): TraceSettings | undefined {
  const read = (name: string) => env[`OTEL_${name}`]?.trim() || undefined;
  const exporter = read('TRACES_EXPORTER')?.toLowerCase();
  const base = read('EXPORTER_OTLP_ENDPOINT');
  const whole = read('EXPORTER_OTLP_TRACES_ENDPOINT');
  if (read('SDK_DISABLED')?.toLowerCase() === 'true' || exporter === 'none' || !(exporter || base || whole))
    return undefined;
  if (exporter && exporter !== 'otlp')
    throw new ConfigError(`OTEL_TRACES_EXPORTER: must be otlp or none, not ${quote(exporter)}.`);

  const protocol = read('EXPORTER_OTLP_TRACES_PROTOCOL') ?? read('EXPORTER_OTLP_PROTOCOL') ?? 'http/protobuf';
  if (protocol !== 'http/protobuf' && protocol !== 'http/json')
    throw new ConfigError(`OTEL_EXPORTER_OTLP_PROTOCOL: must be http/protobuf or http/json, not ${quote(protocol)}.`);

  const url = whole ?? `${(base ?? 'http://localhost:4318').replace(/\/$/, '')}/v1/traces`;
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? ''))
    throw new ConfigError(`OTEL_EXPORTER_OTLP_${whole ? 'TRACES_' : ''}ENDPOINT: must be an http(s) address.`);
  return { url, protocol, serviceName: read('SERVICE_NAME') };
}
