import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { Refusal } from '../src/protocol/refusal.ts';
import { quote } from '../src/support/text.ts';
import type { App, RouteContext } from './context.ts';
import { file, noContent } from './schemas.ts';

const BUNDLE = new URL('../web/', import.meta.url);

// biome-ignore format: a row for each file
const FILES = [
  { url: '/', name: 'index.html', type: 'text/html', operationId: 'getChatPage', summary: 'Open the chat page, unless CHAT_PAGE is false' },
  { url: '/console', name: 'console.html', type: 'text/html', operationId: 'getConsole', summary: "Open the operator's console, unless CHAT_PAGE is false" },
  { url: '/assets/page.js', name: 'page.js', type: 'text/javascript', operationId: 'getChatPageScript', summary: "Read the chat page's script" },
  { url: '/assets/page.css', name: 'page.css', type: 'text/css', operationId: 'getChatPageStyle', summary: 'Read its style sheet' },
  { url: '/assets/icon.svg', name: 'icon.svg', type: 'image/svg+xml', operationId: 'getChatPageIcon', summary: 'Read its icon' },
  { url: '/assets/licenses.txt', name: 'licenses.txt', type: 'text/plain', operationId: 'getChatPageLicenses', summary: 'Read the licences of the packages in both pages' },
];

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml; charset=utf-8',
  '.txt': 'text/plain; charset=utf-8',
  '.woff2': 'font/woff2',
};

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data: blob:",
    "font-src 'self'",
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

const UNCHANGED = noContent('It has not changed.');

/** The chat page and the console. They hold no data, so they are public; what they ask of the API needs a key. */
export function pageRoutes(app: App, { settings }: RouteContext): void {
  if (!settings.chatPage) return;
  const send = sender();
  const config = { access: 'public' } as const;
  const tags = ['Chat page'];

  for (const { url, name, type, operationId, summary } of FILES) {
    const schema = { operationId, tags, summary, response: { 200: file(type), 304: UNCHANGED } };
    app.get(url, { config, schema }, ({ raw }, reply) => {
      const proper = type === 'text/html' && properAddress(url, raw);
      return proper ? reply.redirect(proper) : send(name, reply);
    });
  }

  // Not all of `/assets/`, which would hide the assets of a host that mounts us at its root.
  app.route({
    method: 'GET',
    url: '/assets/bundle/:name',
    config,
    schema: {
      operationId: 'getChatPageAsset',
      tags,
      summary: 'Read another script, style sheet or font of the chat page or the console',
      params: z.object({ name: z.string() }),
      response: { 200: file('*/*'), 304: UNCHANGED },
    },
    handler: async ({ params: { name } }, reply) => {
      const built = await readdir(new URL('bundle/', BUNDLE));
      if (!built.includes(name)) throw new Refusal('not_found', `There is no asset ${quote(name)}.`);
      return send(`bundle/${name}`, reply);
    },
  });
}

/** A file is read at its first request, so that a server whose page nobody opens pays nothing. */
function sender() {
  const files = new Map<string, Awaited<ReturnType<typeof load>>>();
  return async (name: string, reply: FastifyReply) => {
    const { headers } = reply.request;
    const loaded = files.get(name) ?? (await load(name));
    files.set(name, loaded);
    reply.headers({ ...HEADERS, etag: loaded.etag, 'content-type': TYPES[extname(name)] });
    if (headers['if-none-match'] === loaded.etag) return reply.code(304).send();
    if (!/\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(`${headers['accept-encoding']}`)) return reply.send(loaded.plain);
    return reply.header('content-encoding', 'gzip').send(loaded.zipped);
  };
}

/**
 * The pages' links are relative, so under a prefix `/ai` has to become `/ai/`, and `/console/` has to lose its slash.
 * Express has the prefix in `originalUrl`.
 */
function properAddress(route: string, { url = '', originalUrl = url }: { url?: string; originalUrl?: string }) {
  const [path = ''] = originalUrl.split('?', 1);
  const query = originalUrl.slice(path.length);
  const last = path.split('/').at(-1);
  if (route === '/') return last && `./${last}/${query}`;
  return last ? undefined : `..${route}${query}`;
}

async function load(name: string) {
  const plain = await readFile(new URL(name, BUNDLE));
  const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
  return { plain, zipped: await promisify(gzip)(plain), etag };
}
