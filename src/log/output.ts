import { messageOf } from '../support/errors.ts';
import { canonicalJson, endOfJson, MAX_JSON_DEPTH, nestsTooDeep, tryParseJson } from '../support/json.ts';
import { withoutWrapping } from '../support/json-wrapping.ts';
import { introducesExample } from '../support/quoting.ts';

/** Prose with more brackets than this is no wrapping, and each costs a try at parsing. */
const MAX_BRACKETS = 100;
const LEAD_CHARS = 300;

/**
 * The JSON in an answer, which models that were only asked for it like to wrap in a fence, tags or prose.
 * A stored run's output is read again from its text, so what this has once accepted must keep its value.
 */
export function parseOutput(text: string): unknown {
  const trimmed = text.trim();
  const json =
    trimmed.startsWith('```') && trimmed.endsWith('```') ? trimmed.slice(0, -3).replace(/^```(json)?/i, '') : trimmed;
  if (nestsTooDeep(json)) throw new Error(`it nests deeper than ${MAX_JSON_DEPTH} levels`);
  try {
    return JSON.parse(json);
  } catch (error) {
    const [value, ...others] = readingsOf(trimmed);
    if (value !== undefined && others.every((other) => canonicalJson(other) === canonicalJson(value))) return value;
    throw new Error(`it is not JSON alone (${messageOf(error)})`);
  }
}

const parse = (json: string) => (nestsTooDeep(json) ? undefined : tryParseJson(json));

function readingsOf(text: string): unknown[] {
  // What a model drafts while it thinks is not its answer.
  const answer = text.startsWith('<think>') ? (/<\/think>(.*)/s.exec(text)?.[1] ?? '') : text;
  const whole = parse(withoutWrapping(answer));
  if (whole !== undefined) return [whole];
  const bracketed = bracketedIn(answer);
  return bracketed ? [...bracketed, ...fencedScalarsIn(answer)] : [];
}

/** The outermost objects and arrays. `undefined` if one is broken, since a part must not pass for the whole. */
function bracketedIn(text: string): unknown[] | undefined {
  const values: unknown[] = [];
  const brackets = /[{}[\]]/g;
  let footnotes = false;
  for (let found = brackets.exec(text), tries = 0; found; found = brackets.exec(text)) {
    const end = '{['.includes(found[0]) && ++tries <= MAX_BRACKETS ? endOfJson(text, found.index) : undefined;
    if (end === undefined) return undefined;
    brackets.lastIndex = end;
    const [before, span] = [
      text.slice(Math.max(0, found.index - LEAD_CHARS), found.index),
      text.slice(found.index, end),
    ];
    const value = parse(span);
    if (value === undefined) {
      // A link's label or a {placeholder} is prose.
      if (/["{[:,]/.test(span.slice(1))) return undefined;
    } else if (/^\[(\d+| )\]$/.test(span) && !/(^|[:\n>`])$/.test(before.replace(/ $/, ''))) footnotes = true;
    else if (introducesExample(before) || /"\s*:\s*$/.test(before)) return undefined;
    else values.push(value);
  }
  // Beside an array, a [1] in a sentence could be the answer as well.
  return footnotes && values.some(Array.isArray) ? undefined : values;
}

/** A number or a string is told from the prose around it only by a fence. */
function fencedScalarsIn(text: string): unknown[] {
  const parts = text.split('```', MAX_BRACKETS);
  return parts
    .filter((_, at) => at % 2 === 1 && !introducesExample(parts[at - 1] ?? ''))
    .map((fenced) => parse(fenced.replace(/^json/i, '')))
    .filter((value) => value === null || (value !== undefined && typeof value !== 'object'));
}
