import { z } from 'zod';
import { pageQuery } from './pages.ts';

export const fileSchema = z.object({
  id: z.string(),
  name: z.string(),
  type: z.string().describe('The media type, which follows the bytes.'),
  size: z.int().describe('In bytes.'),
});

export const filesQuery = pageQuery(50, 200);

export const fileFormSchema = z
  .enum(['inline', 'ids'])
  .optional()
  .describe('Files that were sent as data URLs come back so, unless this is `ids`.');

export type FileInfo = z.infer<typeof fileSchema>;
export type FileForm = z.infer<typeof fileFormSchema>;
