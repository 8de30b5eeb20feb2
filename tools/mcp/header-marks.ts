import { isObject } from '../../src/support/json.ts';

const MARK = 'x-mcp-header';
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: unknown[] = ['string', 'integer', 'boolean'];
const HOLDS_VALUES = ['const', 'default', 'enum', 'examples'];
const HOLDS_NAMED_SCHEMAS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];

interface Marked {
  name: unknown;
  type: unknown;
  /** It is reached from the root through `properties` alone. */
  isArgument: boolean;
}

/** In the 2026 era, a schema may mark arguments to be sent as HTTP headers too. A tool that does it wrongly must not be used. */
export function problemWithHeaderMarks(schema: unknown): string | undefined {
  const taken = new Set<string>();
  for (const { name, type, isArgument } of markedIn(schema, true, true)) {
    const problem = (what: string) => `its ${MARK} ${JSON.stringify(name)} ${what}`;
    if (typeof name !== 'string' || !TOKEN.test(name)) return problem('is no name for a header');
    if (!isArgument || !TYPES.includes(type)) return problem('is not on a string, integer or boolean property');
    if (taken.has(name.toLowerCase())) return problem('is used twice');
    taken.add(name.toLowerCase());
  }
  return undefined;
}

function* markedIn(schema: unknown, isPlain: boolean, isRoot = false): Generator<Marked> {
  if (Array.isArray(schema)) for (const each of schema) yield* markedIn(each, false);
  if (!isObject(schema)) return;
  if (MARK in schema) yield { name: schema[MARK], type: schema.type, isArgument: isPlain && !isRoot };
  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLDS_VALUES.includes(keyword)) continue;
    const inner = HOLDS_NAMED_SCHEMAS.includes(keyword) && isObject(value) ? Object.values(value) : [value];
    for (const each of inner) yield* markedIn(each, isPlain && keyword === 'properties');
  }
}
