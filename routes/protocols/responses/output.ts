import type { z } from 'zod';
import type { Done, Step } from '../../../src/protocol/events.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { tryParseJson } from '../../../src/support/json.ts';
import { sourcesOf, type WaitingCall, waitingCalls } from '../calls.ts';
import { inputIn } from '../openai/tools.ts';
import { itemIdOf } from './ids.ts';
import type { outputItemSchema } from './schemas.ts';
import { type Callable, flatName } from './tools.ts';

// The items of a response's `output`. The stream and every later read make them here, so they agree.

export type OutputItem = z.output<typeof outputItemSchema>;
export type TextItem = Extract<OutputItem, { type: 'message' | 'reasoning' }>;
export type CallItem = Exclude<OutputItem, TextItem>;
export type TextStep = Extract<Step, { type: 'thinking' | 'text' | 'user' }>;

export const isText = (step: Step): step is TextStep => step.type === 'text' || step.type === 'thinking';

export function textItemsOf({ reader, isNew }: Reading, done?: Done): TextItem[] {
  const { runId, outline } = reader;
  const steps = reader.steps();
  const texts = steps.filter(isText);
  const kept = texts.filter((step) => isNew(step) && step.status !== 'discarded');
  const shown = outline.hasResponseSchema ? structured(kept, done) : kept;
  return shown.map((step) => textItemOf(runId, step, steps));
}

/** Clients parse every message as JSON, so only the answer is shown, and only once it has been checked. */
function structured(steps: TextStep[], done?: Done): TextStep[] {
  if (!done) return [];
  const answer = done.stop_reason === 'paused' ? undefined : steps.findLast(({ type }) => type === 'text');
  const content = done.output === undefined ? done.content : JSON.stringify(done.output);
  return steps.flatMap((step) => {
    if (step === answer) return { ...step, content, sources: undefined };
    return step.type === 'thinking' ? step : [];
  });
}

export function textItemOf(runId: string, step: TextStep, steps: Step[]): TextItem {
  const { index, content: text } = step;
  if (step.type === 'thinking') {
    const id = itemIdOf('rs', runId, index);
    // Clients that store nothing drop reasoning that has no encrypted content. The signed thinking stays with the run.
    return { type: 'reasoning', id, summary: [{ type: 'summary_text', text }], encrypted_content: id };
  }
  return {
    type: 'message',
    id: itemIdOf('msg', runId, index),
    status: step.status === 'streaming' ? 'in_progress' : step.status === 'done' ? 'completed' : 'incomplete',
    role: 'assistant',
    content: [{ type: 'output_text', text, annotations: annotationsOf(step, steps), logprobs: [] }],
  };
}

function annotationsOf(step: TextStep, steps: Step[]) {
  return sourcesOf(step, steps).flatMap(({ url, title = '', start = 0, end = step.content.length }) =>
    url ? { type: 'url_citation' as const, url, title, start_index: start, end_index: end } : [],
  );
}

/** Only the calls that wait for the client: it would run any other a second time. */
export function callItemsOf({ reader }: Reading, tools: Callable[], done?: Done): CallItem[] {
  if (!done) return [];
  const byName = new Map(tools.map((tool) => [flatName(tool), tool]));
  return waitingCalls(done, reader.steps()).map((call) => callItemOf(reader.runId, call, byName.get(call.step.name)));
}

function callItemOf(runId: string, { step, callId }: WaitingCall, tool?: Callable): CallItem {
  const { type, name, namespace } = tool ?? { type: 'function', name: step.name };
  const head = (prefix: string) => ({
    id: itemIdOf(prefix, runId, step.index),
    call_id: callId,
    status: 'completed' as const,
  });
  const json = step.arguments || '{}';
  if (type === 'tool_search')
    return { type: 'tool_search_call', ...head('tsc'), execution: 'client', arguments: tryParseJson(json) };
  if (type === 'custom') return { type: 'custom_tool_call', ...head('ctc'), name, namespace, input: inputIn(json) };
  return { type: 'function_call', ...head('fc'), name, namespace, arguments: json };
}
