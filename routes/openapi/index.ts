import { buildDocument } from './document.ts';
import { renderPage } from './page.ts';

export { PAGE_HEADERS } from './page.ts';

const document = buildDocument();

export const json = JSON.stringify(document);
export const page = renderPage(document);
