import { parentPort, workerData } from 'node:worker_threads';
import { cut, MAX_STORED_CHARS } from '../../../src/tools/result.ts';
import { toMarkdown } from './markdown.ts';

export interface HtmlPage {
  html: string;
  url: string;
}

const { html, url }: HtmlPage = workerData;
parentPort?.postMessage(cut(toMarkdown(html, url), MAX_STORED_CHARS));
