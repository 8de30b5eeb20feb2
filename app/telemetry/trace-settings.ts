import { type Env, textSetting } from '../../src/support/env.ts';
import { quote } from '../../src/support/text.ts';
import { isWebUrl } from '../../src/support/urls.ts';

export interface TraceSettings {
  url: string;
  protocol: 'http/protobuf' | 'http/json';
  serviceName: string | undefined;
  /** Paths of PEM files, by the names of Node's TLS options. */
  tlsFiles: Record<'ca' | 'cert' | 'key', string | undefined>;
}

/**
 * Where the standard variables say that spans should go. `undefined` if nowhere.
 * A platform sets them for all of its programs, so OpenTelemetry asks that a value we cannot use is only warned of.
 */
export function traceSettings(env: Env, warn: (message: string) => void): TraceSettings | undefined {
  const read = (name: string) => textSetting(env, `OTEL_${name}`);
  const readOtlp = (name: string) => read(`EXPORTER_OTLP_TRACES_${name}`) ?? read(`EXPORTER_OTLP_${name}`);
  const exporters: string[] =
    read('TRACES_EXPORTER')
      ?.toLowerCase()
      .match(/[^,\s]+/g) ?? [];
  if (read('SDK_DISABLED')?.toLowerCase() === 'true' || exporters.includes('none')) return undefined;
  for (const exporter of exporters.filter((name) => name !== 'otlp'))
    warn(`OTEL_TRACES_EXPORTER: ${quote(exporter)} is ignored. Only otlp and none are known.`);
  if (!exporters.includes('otlp') && !readOtlp('ENDPOINT')) return undefined;

  const whole = read('EXPORTER_OTLP_TRACES_ENDPOINT');
  const url = whole ?? `${(readOtlp('ENDPOINT') ?? 'http://localhost:4318').replace(/\/$/, '')}/v1/traces`;
  if (!isWebUrl(URL.parse(url))) {
    warn(`OTEL_EXPORTER_OTLP_${whole ? 'TRACES_' : ''}ENDPOINT is no http(s) address, so no spans are sent.`);
    return undefined;
  }
  const asked = readOtlp('PROTOCOL')?.toLowerCase();
  const protocol = asked === 'http/json' ? asked : 'http/protobuf';
  if (asked && asked !== protocol)
    warn(
      `OTEL_EXPORTER_OTLP_PROTOCOL: ${quote(asked)} is ignored. Spans go as http/protobuf, which collectors take on port 4318.`,
    );
  const tlsFiles = { ca: readOtlp('CERTIFICATE'), cert: readOtlp('CLIENT_CERTIFICATE'), key: readOtlp('CLIENT_KEY') };
  return { url, protocol, serviceName: read('SERVICE_NAME'), tlsFiles };
}
