import { parentPort, workerData } from 'node:worker_threads';
import { cut, MAX_STORED_CHARS } from '../../../src/tools/result.ts';
import { toMarkdown } from './html/markdown.ts';

export interface HtmlPage {
  html: string;
  url: string;
}

const { html, url }: HtmlPage = workerData;
const { text, links } = await toMarkdown(html, url);
parentPort?.postMessage({ text: cut(text, MAX_STORED_CHARS), links });
