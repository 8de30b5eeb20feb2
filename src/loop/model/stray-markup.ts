import type { ModelTool } from '../../model/provider.ts';
import { mendToolName } from '../../model/tool-names.ts';
import { endsInQuotation, introducesExample, leadOf } from '../../support/quoting.ts';
import { CALL_END, CALL_START, nameOfBareCall, readCalls, type WrittenCall } from './call-markup.ts';

export interface StrayMarkup {
  thinking?: string;
  /** What is left of the answer. */
  text: string;
  /** Each names one of the tools, as that tool is spelt. */
  calls: WrittenCall[];
  /** The text ends with what looks like a call, and is not safe to run. It is still in the text. */
  unreadCall?: true;
}

const END_OF_THINKING = '</think>';
/** Judging a tag takes a pass over all that is before it. An answer with more of them is about tags. */
const MAX_TAGS = 20;

const MAY_HAVE_CALL = /<[^\s<>]{0,12}(?:tool|function|invoke|python|message)|\[TOOL_CALLS\]|^\s*\{/i;
const DISOWNS =
  /\b(?:would|could|syntax|markup|quot(?:e|ed|ing)|verbatim|(?:not|never|won['’]t|don['’]t) (?:\w+ ){0,2}(?:run|call|execut))/i;
const INTENDS =
  /\b(?:let me|let['’]s|I['’]ll|I will|I(?:['’]m| am) (?:going to|\w+ing)|I need to)\b|^(?:now )?(?:calling|running|checking|searching)\b/i;
const SHOWS = /\b(?:show|print|repeat|copy|paste|echo|demonstrate|explain|how|says?|said|contains?)\b/i;

/** Takes apart a finished answer that holds what the model's server should have. `undefined` for an ordinary one. */
export function readStrayMarkup(
  text: string,
  tools: readonly ModelTool[],
  deferred?: () => string[],
): StrayMarkup | undefined {
  const at = endOfThinking(text);
  if (at === undefined) return strayCalls(text, tools, deferred);
  const answer = text.slice(at + END_OF_THINKING.length).trimStart();
  return {
    thinking: text.slice(0, at).trim(),
    ...(strayCalls(answer, tools, deferred) ?? { text: answer, calls: [] }),
  };
}

/** Where reasoning ends whose opening tag was in the prompt. */
function endOfThinking(text: string): number | undefined {
  if (!text.includes(END_OF_THINKING)) return undefined;
  const tags = [...text.matchAll(/<\/think>/g)].map(({ index }) => index);
  if (tags.length > MAX_TAGS) return undefined;
  const ends = tags.filter((at) => endsThinking(text.slice(0, at), text.slice(at + END_OF_THINKING.length)));
  return ends.length === 1 ? ends[0] : undefined;
}

function endsThinking(before: string, after: string): boolean {
  const lead = leadOf(before);
  const isUnfinished = /[\p{L},]$/u.test(lead);
  const sentenceLeadsToIt =
    /[:：(]$/.test(lead) || (isUnfinished && (before.endsWith(' ') || /^(?:$|\n\p{Ll})/u.test(after)));
  const sentenceGoesOn = /^(?: +\p{Ll}|[.,;:)?]|[*_]+(?:[\s.,]|$))/u.test(after);
  return !sentenceLeadsToIt && !sentenceGoesOn && !before.includes('<think>') && !endsInQuotation(before);
}

function strayCalls(text: string, tools: readonly ModelTool[], deferred?: () => string[]): StrayMarkup | undefined {
  if (tools.length === 0 || !MAY_HAVE_CALL.test(text)) return undefined;
  const offered = [...tools.map(({ name }) => name), ...(deferred?.() ?? [])];
  const unread: StrayMarkup = { text, calls: [], unreadCall: true };
  const starts = [...text.matchAll(CALL_START)].map(({ index }) => index);
  // JSON with no markup at all may be just what the user asked for.
  if (starts.length === 0) return offered.includes(nameOfBareCall(text) ?? '') ? unread : undefined;
  // Only the first is tried: a later one may be part of its arguments, or depend on a result that the model made up.
  const start = starts.slice(0, MAX_TAGS).find((at) => !endsInQuotation(text.slice(0, at)));
  if (start === undefined) return undefined;
  const { calls: written, end } = readCalls(text, start);
  const last = starts.at(-1) ?? start;
  if (end < text.length || written.length === 0) return endsInMarkup(text, last) ? unread : undefined;
  const before = text.slice(0, start);
  const calls = written.flatMap((call) => {
    const name = mendToolName(call.name, offered);
    return name ? { ...call, name } : [];
  });
  return calls.length === written.length && isMeant(before) ? { text: before.trimEnd(), calls } : unread;
}

/** Whether the call that starts last goes on to the end of the text, whole or not. */
function endsInMarkup(text: string, start: number): boolean {
  const markup = text.slice(start).trimEnd();
  const closing = [...markup.matchAll(CALL_END)].at(-1);
  return closing
    ? closing.index + closing[0].length === markup.length
    : readCalls(markup, 0).calls.length === 0 || /[}\]]$/.test(markup);
}

/** Whether the words before a call leave it standing as the model's own act. */
function isMeant(before: string): boolean {
  const lead = leadOf(before);
  if (introducesExample(before) || DISOWNS.test(lead)) return false;
  if (before.lastIndexOf('<think>') > before.lastIndexOf(END_OF_THINKING)) return false;
  // A colon or an unfinished sentence presents what follows, in any language, unless it says that the model will act.
  const presents = /[:：][*_]*$/.test(lead) || /[\p{L}\d,] *$/u.test(before.slice(-10));
  return !presents || (INTENDS.test(lead) && !SHOWS.test(lead));
}
