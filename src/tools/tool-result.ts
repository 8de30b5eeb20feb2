import { z } from 'zod';
import type { Source } from '../protocol/events.ts';
import { describeIssues, explainIssue } from '../protocol/problems.ts';
import { type ToolFile, ToolOutput } from './tool.ts';

const MAX_FILES = 16;
const MAX_SOURCES = 100;

export interface ToolResultParts {
  /** What the model reads: text, or any value that has a JSON form. */
  content?: unknown;
  /** For the model to look at: data URLs, or the bytes of PNG, JPEG, GIF or WebP images. */
  images?: (string | { name?: string; type: string; data: Uint8Array | string })[];
  /** For the caller to download. */
  files?: ToolFile[];
  sources?: Pick<Source, 'title' | 'url' | 'file_id'>[];
}

const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array, 'expected a string or a Uint8Array');
const data = z.union([z.string(), bytes]);

const image = z.object({ type: z.string(), data }).transform(({ type, data: given }) => {
  return `data:${type};base64,${typeof given === 'string' ? given : Buffer.from(given).toString('base64')}`;
});

/** Front ends make a link of it. */
const link = z
  .string()
  .refine(
    (url) => !/^(javascript|vbscript|data):$/.test(URL.parse(url)?.protocol ?? ''),
    'must not be a script or a data URL',
  );

/** Other keys are dropped, so that the rows of a search can be given as they are. */
const source = z
  .object({ title: z.string().optional(), url: link.optional(), file_id: z.string().optional() })
  .refine(({ title, url, file_id }) => title || url || file_id, 'needs a title, a url or a file_id');

const partsSchema = z.strictObject({
  content: z.unknown().optional(),
  images: z.array(z.union([z.string(), image])).default([]),
  files: z
    .array(z.object({ name: z.string().min(1), type: z.string().optional(), data }))
    .max(MAX_FILES)
    .default([]),
  sources: z.array(source).max(MAX_SOURCES).default([]),
});

/** What a tool returns to give more than text. */
export function toolResult(parts: ToolResultParts): ToolOutput {
  const parsed = partsSchema.safeParse(parts, { error: explainIssue });
  if (!parsed.success) throw new TypeError(`toolResult: ${describeIssues(parsed.error.issues).join('; ')}`);
  const { content, images, files, sources } = parsed.data;
  return new ToolOutput(content, images, { files, sources });
}
