import { STATUS_CODES } from 'node:http';
import type { Redact } from '../../src/support/redact.ts';
import { ToolOutput } from '../../src/tools/tool.ts';
import { type Body, textOf } from './read-body.ts';
import type { HttpResponse } from './send.ts';

export const MAX_RESPONSE_BYTES = 4_000_000;

const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp)$/;

export const statusLine = (status: number) => `HTTP ${status} ${STATUS_CODES[status] ?? ''}`.trim();

/** What the model reads of a response. Throws for any status but 2xx. */
export async function resultOfResponse(response: HttpResponse, redact: Redact): Promise<string | ToolOutput> {
  const { status, body } = response;
  const { bytes, mediaType, truncated } = body;
  if (status >= 300) throw new Error(redact([headline(response), await describe(body)].filter(Boolean).join('\n')));
  if (bytes.length === 0) return redact(headline(response));
  if (truncated || !IMAGE_TYPE.test(mediaType)) return redact(await describe(body));
  const image = `data:${mediaType};base64,${bytes.toString('base64')}`;
  return new ToolOutput(`[An image: ${mediaType}, ${bytes.length} bytes]`, [image]);
}

function headline({ status, headers }: HttpResponse): string {
  const lines = [statusLine(status)];
  if (headers.location) lines.push(`Location: ${headers.location}${status >= 300 ? ' (not followed)' : ''}`);
  if (headers['retry-after']) lines.push(`Retry-After: ${headers['retry-after']}`);
  return lines.join('\n');
}

async function describe(body: Body): Promise<string> {
  const size = `${body.truncated ? 'more than ' : ''}${body.bytes.length} bytes`;
  const text = await textOf(body);
  if (text === undefined) return `[Binary data, not shown: ${body.mediaType || 'unknown type'}, ${size}]`;
  // In front, because the model may be shown only the start.
  return body.truncated ? `[The response has ${size}. This is its start.]\n${text}` : text;
}
