import { isObject } from '../../../src/support/json.ts';
import { quote } from '../../../src/support/text.ts';

/** For a union by `type`: its error names the type that was sent. */
export const unsupportedType = {
  error: ({ input }: { input?: unknown }) =>
    isObject(input) && typeof input.type === 'string' ? `${quote(input.type)} is not supported` : undefined,
};
