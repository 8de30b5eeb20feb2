import { z } from 'zod';
import { isWebUrl } from '../../src/support/urls.ts';
import { type HeadersConfig, headersSchema } from '../headers.ts';

export interface OpenApiConfig {
  /** A file, or an http or https address. */
  spec: string | URL;
  /** Takes the place of the spec's `servers`. */
  baseUrl?: string;
  headers?: HeadersConfig;
  /** Names or patterns of the operations that become tools. By default all do. */
  include?: string[];
}

export const isAddress = (spec: string) => /^(https?|file):/i.test(spec);

export const openApiSchema = z.strictObject({
  spec: z.preprocess(
    (spec) => (spec instanceof URL ? spec.href : spec),
    z
      .string()
      .min(1)
      .refine((spec) => !isAddress(spec) || URL.canParse(spec), 'is not a valid address'),
  ),
  baseUrl: z
    .string()
    .refine((url) => isWebUrl(URL.parse(url)), 'must be an http or https address')
    .optional(),
  headers: headersSchema.optional(),
  include: z.array(z.string().min(1)).min(1).optional(),
});
