import type { ModelRequest } from '../../src/model/provider.ts';
import { hashOf } from '../../src/support/json.ts';
import { type Api, ReportedFailure } from '../dialect.ts';
import { classify, type Report, readReport } from '../failures.ts';
import { involvesTools } from '../prompt-tools/index.ts';
import type { Quirks } from '../quirks.ts';
import { type AttachmentKind, hasAttachments, withoutAttachments } from '../shared/attachments.ts';
import type { Concession, Sent } from './concession.ts';
import { capToFit, settingConcessions } from './settings.ts';

const STALE_STATE =
  /signature|bound to a different conversation|encrypted.(content|index)|(thinking|reasoning)\W{1,3}(block|item)|type 'reasoning'|reasoning_details|'(rs|ws)_|srvtoolu_|server_tool_use/i;
const REFUSED_FORMAT =
  /response.?(format|mime)|text\.format|output_(config(?!\.effort)|format)|structured.output|schema|grammar/i;
const NO_TOOLS =
  /(not|n't) support (tools|tool.(use|call)|function.call)|support tool use|(tool|function).calling\W* is not (supported|enabled)|enable-auto-tool-choice|\btools\W* (is|are) not supported/i;

const cannotRead = (what: string) =>
  new RegExp(
    [
      `\\b(${what})s?( inputs?| content| parts?| modality){0,2}\\W* (is|are) (not|only) (currently |yet )?(supported|enabled|allowed)`,
      `((not|n't) (support|accept|take)|that support|unknown variant|required for|at most 0)\\W{1,2}(the )?(${what})s?\\b(?! (format|type|size|of|larger|over|with))`,
    ].join('|'),
    'i',
  );

/** Only wordings that speak of the model. One bad file must not keep every caller's files from it. */
const REFUSED_ATTACHMENTS: [AttachmentKind, RegExp][] = [
  ['images by address', cannotRead('image url|remote image')],
  ['GIF images', cannotRead('gif')],
  ['images', cannotRead('image|image_url|input_image|vision|multi-?modal')],
  ['PDF files', cannotRead('pdf|file|input_file|document|multi-?modal')],
  ...(['images', 'PDF files'] as const).map((kind): [AttachmentKind, RegExp] => [
    kind,
    /content\W* must be a string|not a (multi-?modal|vision) model|text.only/i,
  ]),
];

export const WITHOUT_STATE: Concession = {
  key: 'state',
  once: true,
  request: (request) => withoutStateBefore(request.messages.length, request),
};

/** What to do without next, if the error is a refusal that names something which was sent. */
export function concessionFor(error: unknown, sent: Sent, made: readonly Concession[]): Concession | undefined {
  if (!(error instanceof ReportedFailure)) return undefined;
  const report = readReport(error);
  const isNew = (one: Concession | false | undefined): one is Concession =>
    Boolean(one && !made.some(({ key }) => key === one.key));
  if (classify(report) !== 'provider_rejected') return [capToFit(report)].find(isNew);
  const { request, hasFormat } = sent;
  const said = `${report.labels} ${report.param} ${report.message}`;
  const hasState = request.messages.some((message) => message.role === 'assistant' && message.state !== undefined);
  const attachments = REFUSED_ATTACHMENTS.filter(
    ([kind, wording]) => wording.test(said) && hasAttachments(request, kind),
  );
  const candidates = [
    otherApi(report, sent),
    hasFormat && REFUSED_FORMAT.test(said) && withoutFormat(request),
    hasState && STALE_STATE.test(said) && WITHOUT_STATE,
    ...attachments.map(([kind]) => withoutKind(kind, request.model)),
    request.tools.length > 0 && NO_TOOLS.test(said) && toolsInWords(request.model),
    ...settingConcessions(report, sent),
  ];
  return candidates.find(isNew);
}

/** What the tables and the provider's own list already say that the model would refuse. */
export function knownConcessions({ model }: ModelRequest, { listed, ...quirks }: Quirks): Concession[] {
  const takesImages = listed?.takesImages ?? !quirks.textOnly?.test(model);
  const known = [
    !takesImages && withoutKind('images', model),
    quirks.refusesImageAddresses && withoutKind('images by address', model),
    quirks.refusesGif && withoutKind('GIF images', model),
    (quirks.pdf === 'refused' || listed?.takesPdf === false) && withoutKind('PDF files', model),
    listed?.takesTools === false && toolsInWords(model),
    listed?.thinks === false && withoutThinking(`${model} does not think.`, (thinking) => Boolean(thinking)),
    listed?.thinks === 'always' && withoutThinking(`${model} always thinks.`, (thinking) => thinking === false),
  ];
  return known.filter((one) => typeof one === 'object');
}

export function withoutStateBefore(position: number, request: ModelRequest): ModelRequest {
  if (position <= 0) return request;
  const messages = request.messages.map((message, index) =>
    index < position && message.role === 'assistant' ? { ...message, state: undefined } : message,
  );
  // A paused answer can be taken up only with its state.
  const last = messages.at(-1);
  if (last?.role === 'assistant' && !last.state)
    messages.push({ role: 'user', parts: [{ type: 'text', text: 'Continue.' }] });
  return { ...request, messages };
}

function otherApi({ status, message }: Report, { api, apiIsOurs, request }: Sent): Concession | undefined {
  const namesResponses = /\/responses\b|responses api/i.test(message);
  const change = (to: Api, title: string): Concession => ({
    key: 'api',
    api: to,
    notice: { setting: 'api', reason: `The provider refused the usual api for ${request.model}, so ${title} is used.` },
  });
  if (api === 'chat' && namesResponses) return change('responses', 'the Responses API');
  const lacksResponses =
    namesResponses ||
    /chat.completions/i.test(message) ||
    (apiIsOurs && (status === 404 || /model.{0,40}not supported|operation is unsupported/i.test(message)));
  return api === 'responses' && lacksResponses && !/parameter/i.test(message)
    ? change('chat', 'Chat Completions')
    : undefined;
}

/** The prompt has the schema in words too, and the loop checks the answer, so the caller loses nothing. */
function withoutFormat({ responseSchema }: ModelRequest): Concession {
  const refused = responseSchema && hashOf(responseSchema);
  return {
    key: `format ${refused}`,
    appliesTo: (other) => other.responseSchema !== undefined && hashOf(other.responseSchema) === refused,
    request: (other) => ({ ...other, responseSchema: undefined }),
  };
}

const withoutKind = (kind: AttachmentKind, model: string): Concession => ({
  key: kind,
  notice: {
    setting: kind,
    reason: `${model} takes no ${kind}, so ${kind === 'PDF files' ? 'it was given only their text' : 'they were left out'}.`,
  },
  appliesTo: (request) => hasAttachments(request, kind),
  request: (request) => withoutAttachments(request, kind),
});

const toolsInWords = (model: string): Concession => ({
  key: 'tools',
  notice: {
    setting: 'tools',
    reason: `${model} has no tool calling of its own, so the tools are described in the prompt.`,
  },
  appliesTo: involvesTools,
  toolsInWords: true,
});

const withoutThinking = (reason: string, isAsked: (thinking: ModelRequest['thinking']) => boolean): Concession => ({
  key: 'thinking',
  notice: { setting: 'thinking', reason },
  appliesTo: ({ thinking }) => isAsked(thinking),
  request: (request) => ({ ...request, thinking: undefined }),
});
