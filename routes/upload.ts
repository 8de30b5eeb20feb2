import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { Refusal } from '../src/protocol/refusal.ts';
import type { Upload } from '../src/service/files.ts';

const HOW = 'Send a multipart form with the field "file", or the bytes themselves with ?name=.';
const CUT_OFF = 'The upload was cut off before its end.';
/** Room for a form's boundaries and its small fields. */
export const FORM_BYTES = 64 * 1024;

export const isForm = ({ headers }: IncomingMessage): boolean =>
  /^multipart\/form-data\b/i.test(headers['content-type'] ?? '');

/** Fastify would refuse the request, though the bytes decide. Browsers give a file of an unknown kind the type ''. */
export function dropBrokenType({ headers }: IncomingMessage): void {
  if (!/^[\w.+-]+\/[\w.+-]+\s*(;|$)/.test(headers['content-type'] ?? '')) delete headers['content-type'];
}

/** The file of a request, whose bytes are still to come. They end with a `Refusal` if the request turns out wrong. */
export async function uploadOf(request: IncomingMessage, payload: Readable, name: string | undefined): Promise<Upload> {
  const encoding = request.headers['content-encoding'];
  if (encoding && encoding !== 'identity') throw invalid('Send the file as it is, without Content-Encoding.');
  if (isForm(request)) {
    const upload = await fromForm(request, payload);
    return { ...upload, name: name ?? upload.name };
  }
  if (!name) throw invalid(`The file has no name. ${HOW}`);
  return { name, type: request.headers['content-type'], bytes: bytesOf(payload) };
}

async function fromForm(request: IncomingMessage, payload: Readable): Promise<Upload> {
  const { Busboy } = await import('@fastify/busboy');
  const contentType = request.headers['content-type'] ?? '';
  if (!/boundary=\S/i.test(contentType)) throw invalid('Content-Type has no boundary. Let your HTTP client set it.');
  const form = new Busboy({ headers: { 'content-type': contentType }, limits: { fieldSize: 1024 } });
  return new Promise((resolve, reject) => {
    let file: Readable | undefined;
    // The file is whole only once the form is: what follows it may be a second file, or nothing at all.
    const ended = new Promise<void>((finish, fail) => {
      const cutOff = () => fail(invalid(CUT_OFF));
      payload.on('error', cutOff);
      form.on('finish', finish).on('error', cutOff);
      form.on('file', (field, stream, name, _, type) => {
        stream.on('error', cutOff);
        if (field !== 'file' || file) return fail(invalid('Send one file, in the field "file".'));
        file = stream;
        // Browsers, curl and Python all write a quote so.
        resolve({ name: name?.replaceAll('%22', '"'), type, bytes: bytesOf(stream, ended) });
      });
    });
    ended.then(
      () => reject(invalid(`The form has no file. ${HOW}`)),
      (error) => {
        reject(error);
        file?.destroy(error);
      },
    );
    payload.pipe(form);
  });
}

async function* bytesOf(stream: Readable, ended?: Promise<void>): AsyncIterable<Uint8Array> {
  try {
    // A stream that was destroyed would take the socket with it, and the refusal could not be sent.
    yield* stream.iterator({ destroyOnReturn: false });
    await ended;
  } catch (error) {
    throw error instanceof Refusal ? error : invalid(CUT_OFF);
  }
}

const invalid = (message: string) => new Refusal('invalid_request', message);
