import { ProviderError } from '../../src/model/provider.ts';
import { ReportedFailure } from '../dialect.ts';
import { readReport, toProviderError } from '../failures.ts';
import { asCount, asObject, asText, parseObject } from '../shared/loose-json.ts';

/** Errors of the SDK whose messages name a setting or a feature, and quote no value. */
const LACKS_SETTING = /^AI_Load(APIKey|Setting)Error$/;
const REFUSES_REQUEST = /^AI_(UnsupportedFunctionality|InvalidArgument|InvalidPrompt)Error$/;
const UNREADABLE_ANSWER = /^AI_(JSONParse|InvalidResponseData|EmptyResponseBody)Error$/;

/** Whatever a package threw, or put in its stream, as a `ProviderError`. */
export function explain(error: unknown, provider: string, model: string): unknown {
  const failure = failureOf(error);
  const words = failure instanceof ReportedFailure ? readReport(failure).message : failure.message;
  // Where the key itself is refused, it may be quoted in any form.
  const isKeyRefused = failure instanceof ReportedFailure && failure.status === 401 && words !== '';
  return toProviderError(failure, {
    name: provider,
    keySetting: `the credentials given to providers.${provider}.aiSdk`,
    secrets: isKeyRefused ? [words] : possibleKeys(words, model),
  });
}

function failureOf(error: unknown): ProviderError | ReportedFailure {
  if (error instanceof ProviderError || error instanceof ReportedFailure) return error;
  if (typeof error === 'string') return new ReportedFailure(error);
  const { statusCode, responseBody, responseHeaders, data, message } = asObject(error);
  const status = asCount(statusCode);
  // An error inside a stream is the vendor's own object, or from v4 a plain one that has it as `data`.
  if (!(error instanceof Error)) return new ReportedFailure({ ...asObject(data), ...asObject(error) }, status);
  if (status && status >= 300) {
    const body = { message, ...parseObject(asText(responseBody)) };
    const headers = Object.entries(asObject(responseHeaders)).map(([name, value]) => [name, asText(value)]);
    return new ReportedFailure(body, status, new Headers(Object.fromEntries(headers)));
  }

  if (LACKS_SETTING.test(error.name)) return new ProviderError('provider_auth', `could not be called: ${message}`);
  if (REFUSES_REQUEST.test(error.name))
    return new ProviderError('provider_rejected', `could not be sent this request: ${message}`);
  const code = codeOf(error);
  if (code || error.name === 'AI_APICallError' || UNREADABLE_ANSWER.test(error.name)) {
    const advice = 'Check its base URL, or try again later.';
    return new ProviderError('provider_unavailable', `gave no complete answer (${code ?? error.name}). ${advice}`);
  }
  const advice = "Check its credentials, its options and its hosted tools' arguments.";
  return new ProviderError('provider_rejected', `failed in its AI SDK package (${error.name}). ${advice}`);
}

/** A network's error code lies some causes down. */
function codeOf(error: unknown): string | undefined {
  for (let layer = asObject(error), depth = 0; depth < 5; layer = asObject(layer.cause), depth++) {
    if (/^(E(?!RR_)[A-Z_]+|UND_ERR_\w+)$/.test(asText(layer.code))) return asText(layer.code);
  }
  return undefined;
}

/** The package keeps the key to itself, so every word that looks like one is hidden. */
function possibleKeys(text: string, model: string): string[] {
  const words = text.replaceAll(model.length >= 8 ? model : ' ', ' ').match(/[\w+/=*~-]{16,}/g) ?? [];
  return words.filter((word) => word.length >= 32 || /\d/.test(word));
}
