import { isId } from '../../../src/support/ids.ts';

// A response is one leg of a run, and an item is one of its steps. Their ids say which, so nothing is looked up by them.

export interface LegName {
  runId: string;
  leg: number;
}

export const responseIdOf = ({ runId, leg }: LegName): string => `resp_${runId}_${leg}`;

export function parseResponseId(id: string): LegName | undefined {
  const [prefix, runId, leg] = partsOf(id) ?? [];
  return prefix === 'resp' && runId && leg !== undefined ? { runId, leg } : undefined;
}

/** The prefixes are OpenAI's, which some clients check. */
export const itemIdOf = (prefix: string, runId: string, index: number): string => `${prefix}_${runId}_${index}`;

export function parseItemId(id: string): { runId: string; index: number } | undefined {
  const [prefix, runId, index] = partsOf(id) ?? [];
  return prefix !== 'resp' && runId && index !== undefined ? { runId, index } : undefined;
}

function partsOf(id: string): [prefix: string, runId: string, number: number] | undefined {
  const [, prefix, runId = '', number] = /^([a-z]+)_(\w{26})_(0|[1-9]\d{0,7})$/.exec(id) ?? [];
  return prefix && isId(runId) ? [prefix, runId, Number(number)] : undefined;
}
