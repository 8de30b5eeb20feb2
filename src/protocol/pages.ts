import { z } from 'zod';
import { Refusal } from './refusal.ts';

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

/** Which page to get, as a program writes it. */
export type Paging = { limit?: number; cursor?: string | null };

export const NOT_A_CURSOR = 'must be a next_cursor of this list';

export const badCursor = () => new Refusal('invalid_request', `cursor: ${NOT_A_CURSOR}`);

export const pageQuery = (usual: number, most: number) =>
  z.object({
    limit: z.coerce.number().int().min(1).max(most).default(usual).describe('The most items in a page.'),
    cursor: z
      .string()
      .regex(/^[\w-]{1,64}$/, NOT_A_CURSOR)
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

/** Of a list that is ordered by a time, and then by an id. */
export const timedCursor = (time: number, id: string): string => `${time}-${id}`;

export function parseTimedCursor(cursor: string): [time: number, id: string] {
  const [, time, id] = /^(\d{1,15})-(\w+)$/.exec(cursor) ?? [];
  if (!id) throw badCursor();
  return [Number(time), id];
}
