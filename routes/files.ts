import { Readable } from 'node:stream';
import { z } from 'zod';
import { filesQuery } from '../src/protocol/files.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import type { Files } from '../src/service/files.ts';
import type { App, RouteContext } from './context.ts';
import { onDisconnect } from './deliver.ts';
import { payloadOf } from './mount.ts';
import { byId, file, noContent, SCHEMAS } from './schemas.ts';
import { dropBrokenType, FORM_BYTES, isForm, uploadOf } from './upload.ts';

const tags = ['Files'];

/** Any other type is sent as plain bytes, since a browser might run it. */
const HARMLESS =
  /^(image\/(png|jpeg|gif|webp)|application\/(pdf|json)|text\/(plain|csv|markdown)|application\/vnd\.openxml.*)$/;

export function fileRoutes(app: App, { core }: RouteContext): void {
  const { files } = core;

  app.register(async (uploads) => {
    uploads.removeAllContentTypeParsers();
    uploads.addContentTypeParser('*', (_request, _body, done) => done(null));
    uploads.addHook('onRequest', async ({ raw }) => dropBrokenType(raw));
    uploadRoute(uploads.withTypeProvider(), files);
  });

  app.route({
    method: 'GET',
    url: '/files',
    schema: {
      operationId: 'listFiles',
      tags,
      summary: 'List files, newest first',
      querystring: filesQuery,
      response: { 200: SCHEMAS.FileList },
    },
    handler: ({ caller, query }) => files.list(caller, query),
  });

  app.route({
    method: 'GET',
    url: '/files/:id',
    schema: {
      operationId: 'getFile',
      tags,
      summary: "Read a file's name, type and size",
      params: byId,
      response: { 200: SCHEMAS.File },
    },
    handler: ({ caller, params }) => files.read(caller, params.id),
  });

  app.route({
    method: 'GET',
    url: '/files/:id/content',
    schema: {
      operationId: 'downloadFile',
      tags,
      summary: 'Download a file',
      params: byId,
      response: { 200: file('*/*', 'Its bytes, as they were sent.') },
    },
    handler: async ({ caller, params }, reply) => {
      const { name, type, size, bytes } = await files.content(caller, params.id);
      return reply
        .headers({
          'content-type': HARMLESS.test(type) ? type : 'application/octet-stream',
          'content-length': size,
          ...downloadHeaders(name),
        })
        .send(Readable.from(bytes, { objectMode: false }));
    },
  });

  app.route({
    method: 'DELETE',
    url: '/files/:id',
    schema: {
      operationId: 'deleteFile',
      tags,
      summary: 'Delete a file',
      params: byId,
      response: { 204: noContent('Deleted.') },
    },
    handler: async ({ caller, params }, reply) => {
      await files.delete(caller, params.id);
      return reply.code(204).send();
    },
  });
}

function uploadRoute(app: App, files: Files): void {
  app.route({
    method: 'POST',
    url: '/files',
    config: { streamsBody: true },
    schema: {
      operationId: 'uploadFile',
      tags,
      summary: 'Upload a file',
      querystring: z.object({ name: z.string().optional().describe('Needed where the body is the file itself.') }),
      response: { 200: SCHEMAS.File },
    },
    handler: async ({ caller, raw, query }, reply) => {
      const payload = payloadOf(raw, 'file');
      const hangUp = new AbortController();
      onDisconnect(reply, () => hangUp.abort(new Refusal('invalid_request', 'The caller has hung up.')));
      try {
        files.checkSize(Number(raw.headers['content-length'] ?? 0) - (isForm(raw) ? FORM_BYTES : 0));
        return await files.upload(caller, { ...(await uploadOf(raw, payload, query.name)), signal: hangUp.signal });
      } finally {
        // Most clients read a refusal only once they have sent everything.
        payload.unpipe().resume();
      }
    },
  });
}

/** Has a browser save a response under this name, and neither run nor cache it. */
export const downloadHeaders = (name: string): Record<string, string> => ({
  'content-disposition': `attachment; filename="${name.replace(/[^\w .()-]/g, '_')}"; filename*=UTF-8''${encodeName(name)}`,
  'content-security-policy': "default-src 'none'; sandbox",
  'x-content-type-options': 'nosniff',
  'cache-control': 'private, no-store',
});

/** As RFC 8187 has it, which reserves four more characters than a URL does. */
const encodeName = (name: string) =>
  encodeURIComponent(name).replace(/['()*]/g, (char) => `%${char.charCodeAt(0).toString(16)}`);
