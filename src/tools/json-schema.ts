import { Ajv, type ErrorObject, type Options } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import type { JsonObject } from '../support/json.ts';
import type { Validation } from './tool.ts';

const MAX_PROBLEMS = 10;

// Schemas in the wild carry keywords and formats of their own, and regular expressions that are not Unicode-safe.
const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  addUsedSchema: false,
  ownProperties: true,
  code: { regExp: lenientRegExp },
};

function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}
lenientRegExp.code = 'lenientRegExp';

let draft7: Ajv | undefined;
let draft2020: Ajv2020 | undefined;

/** Frees all that the compilers have made. */
export function resetCompilers(): void {
  draft7 = draft2020 = undefined;
}

function compilerFor(dialect: unknown): Ajv | Ajv2020 {
  if (/draft-0|2019/.test(String(dialect))) {
    draft7 ??= formats.default(new Ajv(OPTIONS)) as Ajv;
    return draft7;
  }
  draft2020 ??= formats.default(new Ajv2020(OPTIONS)) as Ajv2020;
  return draft2020;
}

/** Throws where the schema itself is wrong. Nothing is fetched: a `$ref` must point into the schema. */
export function compileSchema({ $schema, $async, ...schema }: JsonObject): (value: unknown) => Validation {
  const compiler = compilerFor($schema);
  try {
    const check = compiler.compile(schema);
    return (value) =>
      check(value)
        ? { valid: true, value }
        : { valid: false, problems: (check.errors ?? []).slice(0, MAX_PROBLEMS).map(describe) };
  } finally {
    // Ajv would keep every schema for ever, and tools come and go.
    compiler.removeSchema(schema);
  }
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown = params.additionalProperty ?? params.allowedValues;
  return `${instancePath || 'the value'} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`;
}
