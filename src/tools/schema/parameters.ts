import { messageOf } from '../../support/errors.ts';
import { type JsonObject, pointerPath, valueAt } from '../../support/json.ts';
import { whyUncallable } from './contradictions.ts';
import { type Mended, mendSchema } from './mend.ts';

export interface MendedParameters extends Mended {
  /** Why the tool can never be called. */
  uncallable?: string;
}

/** Mends the schema of a tool's arguments. */
export function mendParameters(given: JsonObject): MendedParameters {
  try {
    // Arguments are never null.
    const mended = mendSchema({ ...given, nullable: undefined }, { dropsContradictions: true });
    const { schema } = mended;
    const uncallable = whyUncallable(schema, definitionsIn(schema));
    if (schema.type && !uncallable) schema.type = 'object';
    return { ...mended, uncallable };
  } catch (error) {
    const faults = [messageOf(error)];
    return { schema: given, dropped: [], faults, uncallable: `its schema cannot be read: ${faults}` };
  }
}

/** Resolves the references of a mended schema. */
export const definitionsIn = (schema: JsonObject) => (ref: string) =>
  valueAt(schema, pointerPath(decodeURIComponent(ref.slice(1))));
