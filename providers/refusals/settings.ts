import type { ModelRequest, Sampling } from '../../src/model/provider.ts';
import { canonicalJson, isObject, type JsonObject } from '../../src/support/json.ts';
import type { Report } from '../failures.ts';
import { asList, asObject } from '../shared/loose-json.ts';
import { SAMPLING_NAMES } from '../shared/sampling.ts';
import { nearestLevel } from '../shared/thinking.ts';
import type { Concession, Sent } from './concession.ts';

/** One part of a request: the words by which a refusal names it, and how to do without it, if it was sent. */
type Suspect = [named: RegExp, concede: (sent: Sent, report: Report) => Concession | false | undefined];

/** Anything else may be about the value, and another caller's value may be taken. */
const ANY_VALUE = /(unsupported|unknown|unrecognized) (\w+ )?(parameter|field|argument|name)|extra.(inputs|forbidden)/i;

/** Vendors write `top_p`, `topP` or `top p`. */
const spelt = (name: string) => new RegExp(`(?<![a-z])${name.replaceAll('_', '[_ ]?')}(?![a-z])`, 'i');

/** Gemini says only that a penalty is not enabled. */
const OTHER_WORDS: Partial<Record<keyof Sampling, RegExp>> = {
  stop: /(?<![a-z])stop(.?sequences?)?(?![a-z])/i,
  frequencyPenalty: /frequency.?penalty|^\W*penalty/i,
  presencePenalty: /presence.?penalty|^\W*penalty/i,
};

const SAMPLING = Object.entries(SAMPLING_NAMES) as [keyof Sampling, string][];

const SUSPECTS: Suspect[] = [
  // Before `thinking`, which the same words name.
  [/reasoning\W{1,3}summar/i, ({ body }) => Boolean(asObject(body.reasoning).summary) && withoutSummaries],
  ...SAMPLING.map(
    ([setting, name]): Suspect => [
      OTHER_WORDS[setting] ?? spelt(name),
      ({ request }, report) => leaveOut(request, setting, name, report),
    ],
  ),
  [
    /tool.?choice/i,
    ({ request }, report) =>
      request.toolChoice !== 'auto' && leaveOut(request, 'toolChoice', 'tool_choice', report, 'auto'),
  ],
  [/reasoning|think|effort|chat_template_kwargs/i, concedeThinking],
  [/max(imum)?.?(completion|output)?.?tokens/i, concedeCap],
  ...['stream_options', 'prompt_cache_key', 'prompt_cache_options', 'session_id', 'include', 'container'].map(
    (field): Suspect => [spelt(field), ({ body }) => body[field] !== undefined && withoutField(field)],
  ),
  [spelt('prompt_cache_breakpoint'), ({ api }) => api === 'responses' && withoutBreakpoint],
  ...['cache_control', 'eager_input_streaming'].map(
    (field): Suspect => [
      spelt(field),
      ({ api, body }) => (api === 'anthropic' || field in body) && withoutField(field),
    ],
  ),
];

/** For each setting that the refusal names, the first named first. */
export function settingConcessions(report: Report, sent: Sent): Concession[] {
  // A model's name may have a word such as "reasoning" in it.
  const { model } = sent.request;
  const said = `${report.param} ${model.length > 8 ? report.message.replaceAll(model, '') : report.message}`;
  const named = SUSPECTS.map(([words, concede]) => ({ at: said.search(words), concede }))
    .filter(({ at }) => at !== -1)
    .sort((a, b) => a.at - b.at)
    .flatMap(({ concede }) => concede(sent, report) || []);
  // Where two are named, it may be only the pair that is refused.
  const isPair = new Set(named.flatMap(({ notice }) => notice?.setting ?? [])).size > 1;
  return isPair ? named.map((concession) => ({ ...concession, once: true })) : named;
}

/** vLLM calls it an overflow when a short prompt and the cap together do not fit. Only the cap need give way then. */
export function capToFit({ message }: Report): Concession | undefined {
  const [, window = 0, prompt = 0] = (/\(\d+ > (\d+) - (\d+)\)/.exec(message) ?? []).map(Number);
  const room = window - prompt;
  if (room <= prompt) return undefined;
  return {
    key: 'cap to fit',
    once: true,
    notice: { setting: 'max_tokens', reason: 'max_tokens was lowered to the room that the prompt leaves.' },
    request: (request) => ({ ...request, maxTokens: room }),
  };
}

function leaveOut(
  request: ModelRequest,
  setting: keyof ModelRequest,
  name: string,
  { message }: Report,
  instead?: unknown,
): Concession | undefined {
  if (request[setting] === undefined) return undefined;
  const value = ANY_VALUE.test(message) && instead === undefined ? undefined : canonicalJson(request[setting]);
  return {
    key: `${name} ${value}`,
    notice: { setting: name, reason: `${request.model} refused ${value ? 'this ' : ''}${name}, so it was left out.` },
    appliesTo: (other) => other[setting] !== undefined && (!value || canonicalJson(other[setting]) === value),
    request: (other) => ({ ...other, [setting]: instead }),
  };
}

// Concessions are remembered, so no closure beside one may mention the request or its body: it would be kept too.
const firstSent = (body: JsonObject, fields: string[]) => fields.find((field) => body[field] !== undefined);

function concedeThinking({ request, body }: Sent, report: Report): Concession | undefined {
  const { thinking } = request;
  if (typeof thinking === 'string' && nearestLevel(thinking) !== thinking) {
    // One step at a time, so that the model gets the nearest level that it has.
    const next = thinking === 'max' ? 'xhigh' : nearestLevel(thinking);
    return {
      key: `level ${thinking}`,
      appliesTo: (other) => other.thinking === thinking,
      request: (other) => ({ ...other, thinking: next }),
    };
  }
  if (thinking !== undefined) return leaveOut(request, 'thinking', 'thinking', report);
  const ours = firstSent(body, ['thinking', 'reasoning_effort']);
  return ours ? { ...withoutField(ours), appliesTo: (other) => other.thinking === undefined } : undefined;
}

/** A cap guards the bill, so it is renamed or lowered before it is given up. */
function concedeCap({ request, api, body }: Sent, report: Report): Concession | undefined {
  const field = firstSent(body, ['max_tokens', 'max_completion_tokens', 'max_output_tokens']);
  if (!field) return undefined;
  const sentCap = Number(body[field]);
  const allowed = (report.message.match(/(?<![\w.-])\d{3,}\b/g) ?? [])
    .map(Number)
    .filter((tokens) => tokens < sentCap && tokens > 599);
  if (allowed.length > 0) {
    const most = Math.max(...allowed);
    const isOurs = request.maxTokens === undefined;
    const reason = `max_tokens was lowered to ${most}, the most that ${request.model} takes.`;
    return {
      key: `max_tokens ${most}`,
      notice: isOurs ? undefined : { setting: 'max_tokens', reason },
      appliesTo: ({ maxTokens }) => (isOurs ? maxTokens === undefined : (maxTokens ?? 0) > most),
      request: (other) => ({ ...other, maxTokens: Math.min(other.maxTokens ?? most, most) }),
    };
  }
  const other = field === 'max_tokens' ? 'max_completion_tokens' : 'max_tokens';
  if (api !== 'chat' || !(report.message.includes(other) || ANY_VALUE.test(report.message)))
    return leaveOut(request, 'maxTokens', 'max_tokens', report);
  return { key: 'rename the cap', body: ({ [field]: cap, ...rest }) => ({ [other]: cap, ...rest }) };
}

const withoutSummaries: Concession = {
  key: 'summaries',
  notice: { setting: 'thinking', reason: 'The provider refused to summarise thinking, so none is shown.' },
  appliesTo: ({ thinking }) => Boolean(thinking),
  body: (body) => ({ ...body, reasoning: body.reasoning && { ...asObject(body.reasoning), summary: undefined } }),
};

const withoutBreakpoint: Concession = {
  key: 'breakpoint',
  body(body) {
    const [first, ...rest] = asList(body.input);
    const [part] = asList(asObject(first).content).map(asObject);
    return part?.prompt_cache_breakpoint
      ? { ...body, input: [{ ...asObject(first), content: part.text }, ...rest] }
      : body;
  },
};

/** For a field of our own, which may also stand on a tool or on a block of the system prompt. */
function withoutField(field: string): Concession {
  const strip = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(strip);
    return isObject(value) ? { ...value, [field]: undefined } : value;
  };
  return {
    key: field,
    body: (body): JsonObject => ({ ...body, [field]: undefined, tools: strip(body.tools), system: strip(body.system) }),
  };
}
