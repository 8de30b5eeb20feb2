import { z } from 'zod';
import { adminRunSchema } from './admin.ts';
import { connectionSchema } from './connections.ts';
import { fileSchema } from './files.ts';
import { messageSchema } from './messages.ts';
import { conversationSchema } from './resources.ts';
import { usageRowSchema } from './usage.ts';

export const EXPORT_VERSION = 1;

const line = <Type extends string, Data extends z.ZodType>(type: Type, data: Data) =>
  z.object({ type: z.literal(type), data });

export const exportLineSchema = z
  .discriminatedUnion('type', [
    line('export', z.object({ version: z.literal(EXPORT_VERSION), owner: z.string(), created_at: z.iso.datetime() })),
    line(
      'conversation',
      conversationSchema.extend({ head: z.string().nullable().describe("The current branch's last message.") }),
    ),
    line(
      'message',
      messageSchema.and(
        z.object({ id: z.string(), conversation_id: z.string(), parent_id: z.string().nullable(), run_id: z.string() }),
      ),
    ),
    line('run', adminRunSchema.partial({ timeline: true })),
    line('file', fileSchema.extend({ created_at: z.iso.datetime() })),
    line('file_piece', z.object({ file_id: z.string(), offset: z.int(), base64: z.string() })),
    line('connection', connectionSchema),
    line('usage', usageRowSchema),
    line('end', z.object({ lines: z.int().describe('How many the export has, with this one.') })),
    line('error', z.object({ code: z.string(), message: z.string() })),
  ])
  .describe('One line of an export. The export is whole only if its last line is `end`.');

export type ExportLine = z.infer<typeof exportLineSchema>;

export const ownerQuery = z.strictObject({
  owner: z
    .string()
    .min(1)
    .optional()
    .describe('With `-` in the path, for a name that a path cannot carry, such as `..`.'),
});

export const exportOptions = z.strictObject({
  view: z.enum(['admin', 'owner']).optional().describe('`owner` leaves out what the API hides from the owner.'),
});

export const exportQuery = ownerQuery.extend(exportOptions.shape);

export type ExportOptions = z.infer<typeof exportOptions>;
