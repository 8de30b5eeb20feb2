import { createRequire } from 'node:module';
import type { ErrorObject, Options } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import type { JsonObject } from '../../support/json.ts';
import type { Validation } from '../tool.ts';

const MAX_PROBLEMS = 10;

// Schemas in the wild carry keywords and formats of their own, and regular expressions that are not Unicode-safe.
const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  logger: false,
  addUsedSchema: false,
  ownProperties: true,
  // Mending has done this, and the meta-schema takes long to compile.
  validateSchema: false,
  inlineRefs: false,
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

/** In floating point, 19.99 is no multiple of 0.01. Ajv's own tolerance would make 5 a multiple of ten million. */
function isMultiple(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  const times = value / step;
  return Math.abs(times - Math.round(times)) <= Math.abs(times) * 4 * Number.EPSILON;
}

function createCompiler(): Ajv2020 {
  const ajv = formats.default(new Ajv2020(OPTIONS)) as Ajv2020;
  ajv.addMetaSchema(createRequire(import.meta.url)('ajv/dist/refs/json-schema-draft-07.json'));
  ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    validate: isMultiple,
    errors: false,
    error: { message: ({ schema }) => `must be multiple of ${schema}` },
  });
  return ajv;
}

let compiler: Ajv2020 | undefined;

/** Frees all that the compiler has made. */
export function resetCompiler(): void {
  compiler = undefined;
}

/** Takes a mended schema. */
export function compileSchema(mended: JsonObject): (value: unknown) => Validation {
  // Without an id, Ajv cannot find what `#` refers to.
  const schema = { ...mended, $id: 'schema://root' };
  compiler ??= createCompiler();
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
