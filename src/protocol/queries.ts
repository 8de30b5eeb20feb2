import { z } from 'zod';
import { runStatusSchema } from './events.ts';
import { fileFormSchema } from './files.ts';
import { pageQuery } from './pages.ts';

// What reads take: a route's query, and the options of the engine's method for it.

const onBranch = {
  leaf: z.string().optional().describe('The id of a message, to choose its branch.'),
  files: fileFormSchema,
};

export const runQuery = z.object({ files: fileFormSchema });

export const runsQuery = pageQuery(20, 100).extend({
  status: runStatusSchema.optional(),
  conversation_id: z.string().optional(),
  parent_run_id: z.string().optional().describe("Lists this run's children, which are otherwise left out."),
});

export const conversationsQuery = pageQuery(50, 200).extend({
  q: z
    .string()
    .max(500)
    .optional()
    .describe(
      'Words, or parts of words, that must all stand in the title or the messages. In a very long history a page may be short or empty, so go by `next_cursor`.',
    ),
});
export type ConversationsQuery = z.output<typeof conversationsQuery>;

export const messagesQuery = pageQuery(200, 1000).extend(onBranch);
export const branchRunsQuery = pageQuery(20, 100).extend(onBranch);
