import type { FastifyInstance } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { decodeText } from '../src/support/decode.ts';
import { messageOf } from '../src/support/errors.ts';
import { MAX_JSON_DEPTH, measureJson } from '../src/support/json.ts';

export const MAX_BODY_BYTES = 20 * 1024 * 1024;
const MAX_VALUES = 250_000;

/** Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. */
export function readBodiesAsJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, async (_: unknown, bytes: Buffer) =>
    parseBody(bytes),
  );
  app.addHook('onRequest', (request, _, done) => {
    request.raw.headers['content-type'] = 'application/json';
    done();
  });
}

function parseBody(bytes: Buffer): unknown {
  const text = decodeText(bytes);
  if (text === undefined)
    throw new Refusal('invalid_json', 'The body is not UTF-8 text. Send JSON as UTF-8, uncompressed.');
  if (!/\S/.test(text)) return undefined;
  const { depth, values } = measureJson(text);
  if (values > MAX_VALUES) throw new Refusal('invalid_request', `The body has more than ${MAX_VALUES} values.`);
  if (depth > MAX_JSON_DEPTH)
    throw new Refusal('invalid_request', `The body nests deeper than ${MAX_JSON_DEPTH} levels.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal('invalid_json', `The body is not valid JSON: ${messageOf(error)}.`);
  }
}
