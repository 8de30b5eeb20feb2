import { z } from 'zod';

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

export const pageQuery = (usual: number, most: number) =>
  z.object({
    limit: z.coerce.number().int().min(1).max(most).default(usual).describe('The most items in a page.'),
    cursor: z
      .string()
      .regex(/^[\w-]{1,64}$/, 'must be a next_cursor of this list')
      .optional()
      .describe('The `next_cursor` of the page before.'),
  });

export type PageQuery = z.output<ReturnType<typeof pageQuery>>;

/** `items` has one more than the limit if there are more. */
export function pageOf<Item>(items: Item[], limit: number, cursorOf: (last: Item) => string): Page<Item> {
  const last = items[limit - 1];
  return {
    data: items.slice(0, limit),
    next_cursor: last !== undefined && items.length > limit ? cursorOf(last) : null,
  };
}
