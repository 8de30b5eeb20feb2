import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { FastifyInstance } from 'fastify';
import type { RouteContext } from './context.ts';

const BUNDLE = new URL('../web/', import.meta.url);

const ASSETS: Record<string, string> = {
  'page.js': 'text/javascript',
  'page.css': 'text/css',
  'icon.svg': 'image/svg+xml',
  'licenses.txt': 'text/plain',
};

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
export function pageRoutes(app: FastifyInstance, { settings }: RouteContext): void {
  if (!settings.chatPage) return;
  serve(app, '/', 'index.html', 'text/html');
  for (const [name, type] of Object.entries(ASSETS)) serve(app, `/assets/${name}`, name, type);
}

function serve(app: FastifyInstance, path: string, name: string, type: string): void {
  // Read at the first request, so that a server whose page nobody opens pays nothing.
  let file: Awaited<ReturnType<typeof load>> | undefined;
  app.get(path, { config: { access: 'public' } }, async ({ headers }, reply) => {
    file ??= await load(name);
    reply.headers({ ...HEADERS, etag: file.etag }).type(`${type}; charset=utf-8`);
    if (headers['if-none-match'] === file.etag) return reply.code(304).send();
    if (!/\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(`${headers['accept-encoding']}`)) return file.plain;
    return reply.header('content-encoding', 'gzip').send(file.zipped);
  });
}

async function load(name: string) {
  const plain = await readFile(new URL(name, BUNDLE));
  const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
  return { plain, zipped: await promisify(gzip)(plain), etag };
}
