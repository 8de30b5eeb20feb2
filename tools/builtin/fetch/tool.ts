import { z } from 'zod';
import { switchSetting, textSetting, wholeSetting } from '../../../src/support/env.ts';
import { cut, fairShare, MAX_RESULT_CHARS } from '../../../src/tools/result.ts';
import type { Tool } from '../../../src/tools/tool.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { functionTool } from '../../function-tool.ts';
import { addressRule } from './address-rule.ts';
import { guardedAgent } from './guarded-agent.ts';
import { type Page, PageReader } from './page-reader.ts';

const MAX_PAGES = 5;
const MAX_URL_CHARS = 4000;
/** Room for the lines between pages, and for the notes that say they were cut. */
const SEPARATOR_CHARS = 1000;

export function webFetch({ env, network }: ToolEnvironment): Tool {
  const allowed = textSetting(env, 'WEB_FETCH_ALLOW')?.match(/[^,\s]+/g) ?? [];
  const timeoutMs = wholeSetting(env, 'WEB_FETCH_TIMEOUT_MS', 10, 600_000) ?? 30_000;
  const maxBytes = wholeSetting(env, 'WEB_FETCH_MAX_BYTES', 1000, 20_000_000) ?? 2_000_000;
  const trustsProxy = switchSetting(env, 'WEB_FETCH_TRUST_PROXY') ?? false;
  const reader = new PageReader(guardedAgent(addressRule(allowed), network, trustsProxy), { maxBytes, timeoutMs });

  return functionTool({
    name: 'web_fetch',
    description:
      'Reads web pages as Markdown, and text files as they are. It runs no JavaScript and cannot read PDFs or images. Pages fetched together share one length limit.',
    parameters: z.object({
      urls: z.array(z.string().max(MAX_URL_CHARS)).min(1).max(MAX_PAGES).describe('Full http or https addresses'),
    }),
    repeatable: true,
    // Later than the pages' own limit, so that one slow page does not take the others with it.
    timeoutMs: timeoutMs + 5000,
    async execute({ urls }, { signal }) {
      const pages = await Promise.all([...new Set(urls)].map((url) => reader.read(url, signal)));
      if (pages.every((page) => page.failed)) throw new Error(join(pages));
      return join(pages);
    },
  });
}

/** Several pages share what a model reads of a result, so that a long one does not push out those after it. */
function join(pages: Page[]): string {
  const texts = pages.map(({ url, text }) => `URL: ${url}\n${text}`);
  const lengths = texts.map((text) => text.length);
  const share = pages.length > 1 ? fairShare(lengths, MAX_RESULT_CHARS - SEPARATOR_CHARS) : Infinity;
  return texts.map((text) => cut(text, share)).join('\n\n---\n\n');
}
