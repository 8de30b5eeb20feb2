import { z } from 'zod';

/** Up to this length, finding every fault in a list costs little. */
const SHORT = 50;

/** A list that is counted before it is read, and read only as far as its first fault, so a bad one is refused at once. */
export function listOf<Item extends z.ZodType>(item: Item, max: number) {
  return z.preprocess((value: z.input<Item>[], context) => {
    if (!Array.isArray(value) || value.length <= Math.min(SHORT, max)) return value;
    if (value.length > max) {
      context.addIssue({ code: 'custom', message: `at most ${max} entries are allowed` });
      return [];
    }
    const faulty = value.findIndex((entry) => !item.safeParse(entry).success);
    return faulty === -1 ? value : value.slice(0, faulty + 1);
  }, z.array(item));
}
