import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import type { ExportLine } from '../src/protocol/export.ts';
import { weightOf } from '../src/support/memory.ts';
import { head } from '../src/support/text.ts';
import type { RouteContext } from './context.ts';
import { refusalOf } from './errors.ts';
import { downloadHeaders } from './files.ts';
import { holdUntilClosed } from './memory.ts';
import { type Described, SCHEMAS } from './schemas.ts';
import { streamedJson } from './send-json.ts';

const TYPE = 'application/x-ndjson';
/** Four bytes for each still make a name that every file system takes. */
const NAME_CHARS = 50;

/** JSON leaves these as they are, and Python's `splitlines` and Node's `readline` would end a line at them. */
const OTHER_LINE_ENDS = /[\u0085\u2028\u2029]/g;
const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

export const EXPORTED: Described = {
  description: 'JSON lines.',
  content: { [TYPE]: { schema: SCHEMAS.ExportLine } },
};

/** Sends the lines as the socket drains. */
export function sendExport(
  { core, logger }: RouteContext,
  reply: FastifyReply,
  owner: string,
  lines: AsyncIterable<ExportLine>,
): FastifyReply {
  const hold = holdUntilClosed(reply, core.memory);
  async function* text(): AsyncIterable<string> {
    try {
      for await (const line of lines) {
        hold.resize(weightOf(line));
        for await (const piece of streamedJson(line, new Map())) yield piece.replace(OTHER_LINE_ENDS, escaped);
        yield '\n';
      }
    } catch (error) {
      // The status has been sent.
      logger.error({ err: error, request_id: reply.request.id }, 'export failed');
      const { code, message } = refusalOf(error);
      yield `${JSON.stringify({ type: 'error', data: { code, message } } satisfies ExportLine)}\n`;
    }
  }
  const name = head(owner, NAME_CHARS).replace(/[^\p{L}\p{M}\p{N}@+-]/gu, '_');
  reply.type(TYPE).headers(downloadHeaders(`stepstream-${name}.jsonl`));
  // Fastify reads a stream to its end even for HEAD.
  return reply.send(Readable.from(reply.request.method === 'HEAD' ? [] : text(), { objectMode: false }));
}
