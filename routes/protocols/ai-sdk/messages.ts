import { z } from 'zod';
import { parseQuestionId } from '../../../src/protocol/call-ids.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { valueAt } from '../../../src/support/json.ts';
import { attachment, dataUrl } from '../fields.ts';

const MAX_PARTS = 10_000;

/** The one key of a delegating call's output, for as long as its child run has given no result. */
export const STAND_IN = 'child_run';

/** The fields of every kind of part that a model reads. The kinds are open-ended: `tool-NAME`, `data-NAME`. */
const partSchema = z.object({
  type: z.string(),
  text: z.string().nullish(),
  url: z.string().nullish(),
  mediaType: z.string().nullish(),
  filename: z.string().nullish(),
  toolCallId: z.string().nullish(),
  toolName: z.string().nullish(),
  state: z.string().nullish(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  errorText: z.string().nullish(),
  providerExecuted: z.boolean().nullish(),
  approval: z
    .object({ id: z.string().nullish(), approved: z.boolean().nullish(), reason: z.string().max(10_000).nullish() })
    .nullish(),
});

export const uiMessageSchema = z.object({
  id: z.unknown().optional(),
  role: z.enum(['system', 'user', 'assistant']),
  parts: listOf(partSchema, MAX_PARTS),
  metadata: z.unknown().optional(),
});

/** What a tool of assistant-ui's has for the model, where that is not its result. */
const modelContentSchema = z.object({
  __aui_modelContent: listOf(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string() }),
      z.object({ type: z.literal('file'), data: z.string(), mediaType: z.string(), filename: z.string().nullish() }),
    ]),
    MAX_PARTS,
  ),
});

export type UiMessage = z.output<typeof uiMessageSchema>;
type UiPart = z.output<typeof partSchema>;
export type ToolPart = UiPart & { toolCallId: string };

export const isToolPart = (part: UiPart): part is ToolPart =>
  typeof part.toolCallId === 'string' && (part.type === 'dynamic-tool' || part.type.startsWith('tool-'));

/** The number of the question that the client's own output answers. The tool's real result is still to come. */
export function questionAnsweredBy({ state, approval, providerExecuted }: ToolPart): number | undefined {
  const isClients = !providerExecuted && (state === 'output-available' || state === 'output-error');
  return isClients ? parseQuestionId(approval?.id ?? '').question : undefined;
}

export function messagesOf({ role, parts, metadata }: UiMessage): object[] {
  if (role !== 'assistant') return [{ role, content: [...quoteIn(metadata), ...parts.flatMap(contentOf)] }];
  // One of the client's messages holds a whole run.
  const iterations: UiPart[][] = [[]];
  for (const part of parts) {
    if (part.type === 'step-start') iterations.push([]);
    else iterations.at(-1)?.push(part);
  }
  return iterations.flatMap(iterationOf);
}

/** assistant-ui keeps the passage that a user replies to out of the message's parts. */
function quoteIn(metadata: unknown): object[] {
  const quote = valueAt(metadata, ['custom', 'quote', 'text']);
  return typeof quote === 'string' && quote ? [{ type: 'text', text: quote.replace(/^/gm, '> ') }] : [];
}

function contentOf({ type, text, url, mediaType, filename }: UiPart): object | [] {
  if (type === 'file') return attachment(mediaType?.startsWith('image') ?? false, url ?? '', filename);
  return type === 'text' ? { type, text: text ?? '' } : [];
}

function iterationOf(parts: UiPart[]): object[] {
  const content = parts.map(({ type, text }) => (type === 'text' ? text : '')).join('');
  const calls = parts.filter(isToolPart);
  if (calls.length === 0) return content ? [{ role: 'assistant', content }] : [];
  const tool_calls = calls.map(({ type, toolCallId, toolName, input }) => ({
    id: toolCallId,
    function: { name: toolName ?? type.slice('tool-'.length), arguments: JSON.stringify(input ?? {}) },
  }));
  const results = calls.flatMap((call) => {
    const result = questionAnsweredBy(call) === undefined ? resultOf(call) : undefined;
    return result === undefined ? [] : { role: 'tool', tool_call_id: call.toolCallId, content: result };
  });
  return [{ role: 'assistant', content, tool_calls }, ...results];
}

function resultOf({ type, state, output = null, errorText, approval }: ToolPart): string | object[] | undefined {
  if (type.startsWith('tool-agents.') && valueAt(output, [STAND_IN])) return undefined;
  if (state === 'output-available') return outputOf(output);
  if (state === 'output-error') return errorText ?? 'The tool failed.';
  return state === 'output-denied' ? `The call was denied. ${approval?.reason ?? ''}`.trim() : undefined;
}

function outputOf(output: unknown): string | object[] {
  if (typeof output === 'string') return output;
  const parts = modelContentSchema.safeParse(output).data?.__aui_modelContent;
  if (!parts) return JSON.stringify(output);
  return parts.map((part) =>
    part.type === 'text'
      ? part
      : attachment(part.mediaType.startsWith('image/'), dataUrl(part.mediaType, part.data), part.filename),
  );
}
