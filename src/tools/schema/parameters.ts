import { messageOf } from '../../support/errors.ts';
import type { JsonObject } from '../../support/json.ts';
import { whyUncallable } from './contradictions.ts';
import { type Mended, type MendOptions, mendSchema } from './mend.ts';

export interface MendedParameters extends Mended {
  /** Why the tool can never be called. */
  uncallable?: string;
}

/** Mends the schema of a tool's arguments. */
export function mendParameters(given: JsonObject, options?: MendOptions): MendedParameters {
  try {
    // Arguments are never null.
    const mended = mendSchema({ ...given, nullable: undefined }, options);
    const { schema } = mended;
    const uncallable = whyUncallable(schema);
    if (schema.type && !uncallable) schema.type = 'object';
    return { ...mended, uncallable };
  } catch (error) {
    const faults = [messageOf(error)];
    return { schema: given, dropped: [], faults, uncallable: `its schema cannot be read: ${faults}` };
  }
}
