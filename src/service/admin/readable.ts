import type { Unreadable } from '../../protocol/admin.ts';
import { Refusal } from '../../protocol/refusal.ts';

/** The items of each of these runs. One that this node cannot load must not take the list from everyone else's. */
export async function readEach<Item>(
  ids: string[],
  read: (id: string) => Promise<Item[]>,
): Promise<{ data: Item[] } & Unreadable> {
  const data: Item[] = [];
  const unreadable: Unreadable['unreadable'] = [];
  for (const id of ids) {
    try {
      data.push(...(await read(id)));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.code !== 'not_found') unreadable.push({ id, message: error.message });
    }
  }
  return unreadable.length > 0 ? { data, unreadable } : { data };
}
