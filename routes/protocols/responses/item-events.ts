import type { CallItem, OutputItem, TextItem } from './output.ts';
import type { ResponseEvent } from './sequence.ts';

/** The events of one item: those before its text, a delta without its text, and those after. */
export interface ItemEvents {
  opening: ResponseEvent[];
  delta?: ResponseEvent;
  text: string;
  closing: ResponseEvent[];
}

type Inner = ItemEvents & { empty: object };

export function eventsOf(item: OutputItem, output_index: number): ItemEvents {
  const place = { item_id: item.id, output_index };
  const { empty, opening, closing, ...rest } = 'call_id' in item ? ofCall(item, place) : ofText(item, place);
  return {
    ...rest,
    opening: [{ type: 'response.output_item.added', output_index, item: { ...item, ...empty } }, ...opening],
    closing: [...closing, { type: 'response.output_item.done', output_index, item }],
  };
}

function ofText(item: TextItem, place: object): Inner {
  if (item.type === 'reasoning') {
    const [part] = item.summary;
    const at = { ...place, summary_index: 0 };
    return {
      empty: { summary: [] },
      opening: [{ type: 'response.reasoning_summary_part.added', ...at, part: { ...part, text: '' } }],
      delta: { type: 'response.reasoning_summary_text.delta', ...at },
      text: part.text,
      closing: [
        { type: 'response.reasoning_summary_text.done', ...at, text: part.text },
        { type: 'response.reasoning_summary_part.done', ...at, part },
      ],
    };
  }
  const [part] = item.content;
  const at = { ...place, content_index: 0 };
  return {
    empty: { status: 'in_progress', content: [] },
    opening: [{ type: 'response.content_part.added', ...at, part: { ...part, text: '', annotations: [] } }],
    delta: { type: 'response.output_text.delta', ...at, logprobs: [] },
    text: part.text,
    closing: [
      ...part.annotations.map((annotation, annotation_index) => ({
        type: 'response.output_text.annotation.added',
        ...at,
        annotation_index,
        annotation,
      })),
      { type: 'response.output_text.done', ...at, text: part.text, logprobs: [] },
      { type: 'response.content_part.done', ...at, part },
    ],
  };
}

function ofCall(item: CallItem, place: object): Inner {
  if (item.type === 'tool_search_call') return { empty: { status: 'in_progress' }, opening: [], text: '', closing: [] };
  const [kind, field, text] =
    item.type === 'function_call'
      ? (['function_call_arguments', 'arguments', item.arguments] as const)
      : (['custom_tool_call_input', 'input', item.input] as const);
  return {
    empty: { status: 'in_progress', [field]: '' },
    opening: [],
    delta: { type: `response.${kind}.delta`, ...place },
    text,
    closing: [{ type: `response.${kind}.done`, ...place, name: item.name, [field]: text }],
  };
}
