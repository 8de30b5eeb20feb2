import { z } from 'zod';
import { wholeSetting } from '../../../src/support/env.ts';
import type { Tool } from '../../../src/tools/tool.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { functionTool } from '../../function-tool.ts';
import { guardedAgent } from './guarded-agent.ts';
import { type Page, PageReader } from './page-reader.ts';
import { partOfPage, severalPages, wholePage } from './parts.ts';
import { RecentPages } from './recent-pages.ts';

const MAX_PAGES = 5;
const MAX_URL_CHARS = 4000;
const FETCHED_AGAIN = '[The page had to be fetched again. If it has changed, positions and link numbers have moved.]';

export function webFetch(environment: ToolEnvironment): Tool {
  const { env } = environment;
  const timeoutMs = wholeSetting(env, 'WEB_FETCH_TIMEOUT_MS', 10, 600_000) ?? 30_000;
  const maxBytes = wholeSetting(env, 'WEB_FETCH_MAX_BYTES', 1000, 20_000_000) ?? 2_000_000;
  const reader = new PageReader(guardedAgent(environment), { maxBytes, timeoutMs });
  const recent = new RecentPages();

  return functionTool({
    name: 'web_fetch',
    description:
      'Reads web pages as Markdown, and text files as they are. It runs no JavaScript and cannot read PDFs or images. Pages fetched together share one length limit. A page that is cut says where to read on.',
    parameters: z
      .object({
        urls: z.array(z.string().max(MAX_URL_CHARS)).min(1).max(MAX_PAGES).describe('Full http or https addresses'),
        start: z
          .number()
          .int()
          .min(0)
          .optional()
          .describe('To read on after a cut: the character to start from. Give one URL.'),
        link: z
          .number()
          .int()
          .min(0)
          .optional()
          .describe('To follow a numbered link, such as [text][12]: its number. Give the URL of the page that has it.'),
      })
      .refine(
        ({ urls, start, link }) => !(start || link) || urls.length === 1,
        '"start" and "link" take exactly one URL',
      ),
    repeatable: true,
    // Later than the pages' own limit, so that one slow page does not take the others with it.
    timeoutMs: timeoutMs + 5000,
    async execute({ urls, start, link }, { signal, owner }) {
      const notes: string[] = [];
      const fetchPage = async (url: string) => {
        const page = await reader.read(url, signal);
        if (!page.failed) recent.keep(owner, url, page);
        return page;
      };
      const open = async (url: string, wasRead: boolean) => {
        const kept = wasRead ? recent.get(owner, url) : undefined;
        if (wasRead && !kept) notes.push(FETCHED_AGAIN);
        const page = kept ?? (await fetchPage(url));
        if (page.failed) throw new Error(severalPages([page]));
        return page;
      };

      const [first = '', ...others] = new Set(urls);
      if (others.length > 0) {
        const pages = await Promise.all([first, ...others].map(fetchPage));
        if (pages.every((page) => page.failed)) throw new Error(severalPages(pages));
        return severalPages(pages);
      }
      const page = await open(link ? addressOf(link, await open(first, true)) : first, Boolean(start));
      return start ? partOfPage(page, start, notes) : wholePage(page, notes);
    },
  });
}

function addressOf(link: number, { url, links }: Page): string {
  const address = links[link - 1];
  if (address) return address;
  throw new Error(`${url} has ${links.length || 'no'} numbered links. To read that page itself, leave "link" out.`);
}
