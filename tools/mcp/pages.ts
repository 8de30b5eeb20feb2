import { MAX_LIST_PAGES } from './limits.ts';

/**
 * The pages of a list, until `read` gives none. An empty cursor is a cursor, but some servers end with one and then
 * start again, so no cursor is followed twice.
 */
export async function* pagesOf<Page extends { nextCursor?: string | null }>(
  read: (cursor: string | undefined) => Promise<Page | undefined>,
): AsyncGenerator<Page> {
  const cursors = new Set<string | undefined>([undefined]);
  for (const cursor of cursors) {
    const page = await read(cursor);
    if (!page) return;
    yield page;
    cursors.add(page.nextCursor ?? undefined);
    if (cursors.size > MAX_LIST_PAGES) throw new Error(`its list has more than ${MAX_LIST_PAGES} pages`);
  }
}
