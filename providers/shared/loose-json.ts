import { objectJson } from '../../src/model/history.ts';
import { isObject, type JsonObject, tryParseJson } from '../../src/support/json.ts';

// Servers that call themselves compatible send null, or nothing, for nearly any field, and `state` may have
// been through a caller's hands. These read such JSON without throwing, at less cost than a schema.

const NO_FIELDS: Readonly<JsonObject> = Object.freeze({});
const NO_ITEMS: readonly unknown[] = Object.freeze([]);

export const asObject = (value: unknown): Readonly<JsonObject> => (isObject(value) ? value : NO_FIELDS);
export const asList = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : NO_ITEMS);
export const asText = (value: unknown): string => (typeof value === 'string' ? value : '');
export const parseObject = (text: string): Readonly<JsonObject> => asObject(tryParseJson(text));

export function asCount(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isSafeInteger(value) && value >= 0 ? value : undefined;
}

/** For text that goes back to a provider: one lone surrogate would fail the whole request. */
export const asSendable = (value: unknown): string => asText(value).toWellFormed();

export function asSendableJson(value: unknown): Readonly<JsonObject> {
  return parseObject(objectJson(JSON.stringify(asObject(value))));
}
