import { ProviderError, type ProviderErrorCode } from '../src/model/provider.ts';
import { isObject } from '../src/support/json.ts';
import { redactor } from '../src/support/redact.ts';
import { retryAfterMs } from '../src/support/retry-after.ts';
import { ReportedFailure } from './dialect.ts';
import { isOverflow, windowNamedIn } from './overflow.ts';
import { asCount, asList, asObject, asText } from './shared/loose-json.ts';

const LONGEST_QUOTE = 600;

/** A vendor's error, whatever its envelope. */
export interface Report {
  status: number | undefined;
  /** Its types and codes, joined by spaces. */
  labels: string;
  message: string;
  /** The field that it names as the cause. */
  param: string;
  /** A wait that it asks for in its body, as Gemini does. */
  retryAfterMs?: number;
}

/** What an error message needs to know of its provider. */
export interface Culprit {
  name: string;
  /** Where the operator sets the key. */
  keySetting: string;
  /** What the provider was sent, and may quote. */
  secrets: string[];
}

const QUOTA_LABEL = /insufficient_quota|billing|spend_limit|credit_balance|usage_limit/;
const QUOTA_MESSAGE =
  /credit balance is too low|insufficient (balance|credits)|spending limit|specified API usage limits/i;
const AUTH_MESSAGE = /api key not valid|(incorrect|invalid|valid) api key/i;
/** Faults of the request that come as a 500, or inside a stream. No retry will mend them. */
const BAD_REQUEST =
  /--jinja|(is|are) not supported|does not support|required for image input|(failed.to|could not|cannot).(download|load|decode).{0,20}image|image_(too|parse|file)/i;
/** The model wrote something that the vendor could not parse. Another try usually goes well. */
const BAD_GENERATION = /tool_use_failed|output_parse_failed|schema_enforcement_failed/;

/** A content filter, in the codes of Azure, OpenAI, Alibaba and Gemini, and in the words of those that give none. */
const FILTER_LABEL = /content_(filter|policy)|(bio|cyber)_policy|data_?inspection_?failed|prohibited_content/;
const FILTER_MESSAGE =
  /content (management|filtering) policy|violating our usage polic|ContentPolicyViolation|Content Exists Risk|PROHIBITED_CONTENT/;

const isFiltered = ({ labels, message }: Pick<Report, 'labels' | 'message'>) =>
  FILTER_LABEL.test(labels) || FILTER_MESSAGE.test(message);

/**
 * A `ProviderError` from the transport lacks its subject, which is added here.
 * Errors that are not the provider's, such as an abort, pass through.
 */
export function toProviderError(error: unknown, culprit: Culprit): unknown {
  const { name } = culprit;
  if (error instanceof ProviderError) {
    return new ProviderError(error.code, `Provider ${name} ${withoutSecrets(error.message, culprit)}`, error);
  }
  if (!(error instanceof ReportedFailure)) return error;

  const report = readReport(error);
  const code = classify(report);
  const isBadGeneration = BAD_GENERATION.test(report.labels);
  const quote = withoutSecrets(report.message, culprit).slice(0, LONGEST_QUOTE).toWellFormed();
  const said = `${error.status ? `answered ${error.status}` : 'reported an error'}${quote && `: "${quote}"`}`;
  const advice = isBadGeneration ? 'Try again, or use another model.' : adviceFor(code, report, culprit);
  return new ProviderError(code, `Provider ${name} ${said}. ${advice}`, {
    retryable: isBadGeneration || (error.headers?.get('x-should-retry') === 'false' ? false : undefined),
    retryAfterMs: (error.headers && readRetryAfter(error.headers)) ?? report.retryAfterMs,
    contextWindow: code === 'context_overflow' ? windowNamedIn(report.message) : undefined,
    about: isFiltered(report) ? 'content' : isBadGeneration || /pars(e|ing)/i.test(quote) ? 'answer' : undefined,
  });
}

export function readReport({ body, status }: ReportedFailure): Report {
  const report: Report = { status, labels: '', message: '', param: '' };
  let layer = body;
  for (let depth = 0; layer != null && depth < 5; depth++) {
    // Gemini wraps its errors in an array.
    if (Array.isArray(layer)) layer = layer[0];
    if (!isObject(layer)) return { ...report, message: report.message || asText(layer).trim() };

    const labels = [layer.type, layer.code, layer.status, asObject(layer.details).error_code];
    const message = layer.message ?? layer.detail;
    // OpenRouter keeps the words of the vendor behind it in `metadata.raw`.
    const upstream = asText(asObject(layer.metadata).raw);
    report.labels += ` ${labels.map(asText).join(' ').toLowerCase()}`;
    report.status ??= [layer.status_code, layer.code].map(asCount).find((code) => code && code >= 400 && code < 600);
    if (message) report.message = `${asText(message) || JSON.stringify(message)} ${upstream}`.trim();
    report.param ||= asText(layer.param);
    const delay = asList(layer.details)
      .map((detail) => asObject(detail).retryDelay)
      .find(Boolean);
    report.retryAfterMs ??= Number.parseFloat(asText(delay)) * 1000 || undefined;
    layer = layer.error;
  }
  return report;
}

export function classify({ status, labels, message }: Report): ProviderErrorCode {
  if (BAD_GENERATION.test(labels) || isFiltered({ labels, message })) return 'provider_rejected';
  if (status === 402 || QUOTA_LABEL.test(labels) || QUOTA_MESSAGE.test(message)) return 'provider_quota';
  if (status === 401 || status === 403 || /authentication|permission/.test(labels)) return 'provider_auth';
  if (status === 400 && AUTH_MESSAGE.test(message)) return 'provider_auth';
  if (status === 413) return 'context_overflow';
  if (status === 429 || /rate_?limit|slow_down|too_many_requests/.test(labels)) return 'rate_limited';
  if (isOverflow(labels, message)) return 'context_overflow';
  if (BAD_REQUEST.test(`${labels} ${message}`)) return 'provider_rejected';
  if (status === undefined)
    return /invalid|not_found|policy/.test(labels) ? 'provider_rejected' : 'provider_unavailable';
  return status >= 500 || status === 408 || status === 409 ? 'provider_unavailable' : 'provider_rejected';
}

function adviceFor(code: ProviderErrorCode, report: Report, { keySetting }: Culprit): string {
  const { status = 0 } = report;
  if (isFiltered(report)) return 'Its content filter refused the request. Say it in other words.';
  if (status >= 300 && status < 400) return 'Redirects are not followed: set the base URL to the final address.';
  if (status === 404) return "Check the model's name and the provider's base URL.";
  return {
    provider_auth: `Check ${keySetting}, and that the key may use this model.`,
    provider_quota: "Add credit or raise the spending limit in the provider's account.",
    rate_limited: 'Wait a little, then try again.',
    context_overflow: 'Shorten the conversation, or use a model with a larger context.',
    provider_rejected: "Check the model's name and the request's settings.",
    provider_unavailable: 'Try again later.',
  }[code];
}

function readRetryAfter(headers: Headers): number | undefined {
  const milliseconds = Number(headers.get('retry-after-ms'));
  return milliseconds > 0 ? milliseconds : retryAfterMs(headers.get('retry-after'));
}

/** Providers quote keys in their errors, whole or half masked. */
function withoutSecrets(text: string, { secrets }: Culprit): string {
  return redactor(secrets, '[hidden]')(text).replace(/\bsk-[\w*-]{6,}/g, '[hidden]');
}
