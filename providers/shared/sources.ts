import type { Source } from '../../src/protocol/events.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asCount, asList, asObject, asText } from './loose-json.ts';

/** A search result, a page or a file, under the names that the vendors use. */
export function sourceOf(fields: Readonly<JsonObject>): Source | undefined {
  const title = asText(fields.title ?? fields.document_title ?? fields.filename);
  // Front ends make links of these, so any other scheme could run code there.
  const url = [fields.url, fields.source].map(asText).find((address) => /^https?:\/\//i.test(address));
  const file_id = asText(fields.file_id);
  if (!title && !url && !file_id) return undefined;
  return { ...(title && { title }), ...(url && { url }), ...(file_id && { file_id }) };
}

export const sourcesIn = (list: unknown): Source[] => asList(list).flatMap((item) => sourceOf(asObject(item)) ?? []);

/** An annotation in OpenAI's form, on a text that starts `offset` characters into the answer. */
export function citationOf(fields: Readonly<JsonObject>, offset = 0): Source | undefined {
  const source = sourceOf(fields);
  const start = asCount(fields.start_index ?? fields.index);
  const end = asCount(fields.end_index ?? fields.index);
  // OpenRouter writes zeros where it knows no place.
  return source && start !== undefined && end ? { ...source, start: offset + start, end: offset + end } : source;
}
