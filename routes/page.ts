import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { App, RouteContext } from './context.ts';
import { file, noContent } from './schemas.ts';

const BUNDLE = new URL('../web/', import.meta.url);

// biome-ignore format: a row for each file
const FILES = [
  { url: '/', name: 'index.html', type: 'text/html', operationId: 'getChatPage', summary: 'Open the chat page, unless CHAT_PAGE is false' },
  { url: '/assets/page.js', name: 'page.js', type: 'text/javascript', operationId: 'getChatPageScript', summary: 'Read its script' },
  { url: '/assets/page.css', name: 'page.css', type: 'text/css', operationId: 'getChatPageStyle', summary: 'Read its style sheet' },
  { url: '/assets/icon.svg', name: 'icon.svg', type: 'image/svg+xml', operationId: 'getChatPageIcon', summary: 'Read its icon' },
  { url: '/assets/licenses.txt', name: 'licenses.txt', type: 'text/plain', operationId: 'getChatPageLicenses', summary: 'Read the licences of the packages in its script' },
];

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    // Another site could otherwise lay its own button over Approve.
    "frame-ancestors 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
  vary: 'accept-encoding',
};

/** The chat page. It holds no data, so it is public; what it asks of the API needs a key like any other request. */
export function pageRoutes(app: App, { settings }: RouteContext): void {
  if (settings.chatPage) for (const each of FILES) serve(app, each);
}

function serve(app: App, { url, name, type, operationId, summary }: (typeof FILES)[number]): void {
  // Read at the first request, so that a server whose page nobody opens pays nothing.
  let loaded: Awaited<ReturnType<typeof load>> | undefined;
  app.route({
    method: 'GET',
    url,
    config: { access: 'public' },
    schema: {
      operationId,
      tags: ['Chat page'],
      summary,
      response: { 200: file(type), 304: noContent('It has not changed.') },
    },
    handler: async ({ headers, raw }, reply) => {
      const folder = url === '/' && folderFor(raw);
      if (folder) return reply.redirect(folder);
      loaded ??= await load(name);
      reply.headers({ ...HEADERS, etag: loaded.etag }).type(`${type}; charset=utf-8`);
      if (headers['if-none-match'] === loaded.etag) return reply.code(304).send();
      if (!/\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(`${headers['accept-encoding']}`)) return loaded.plain;
      return reply.header('content-encoding', 'gzip').send(loaded.zipped);
    },
  });
}

/** The page's links are relative, so under a prefix `/ai` has to become `/ai/`. Express has the prefix in `originalUrl`. */
function folderFor({ url = '', originalUrl = url }: { url?: string; originalUrl?: string }): string | undefined {
  const [path = ''] = originalUrl.split('?', 1);
  const last = path.split('/').at(-1);
  return last && `./${last}/${originalUrl.slice(path.length)}`;
}

async function load(name: string) {
  const plain = await readFile(new URL(name, BUNDLE));
  const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
  return { plain, zipped: await promisify(gzip)(plain), etag };
}
