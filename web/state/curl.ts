import { requestSettings } from './choices.ts';
import { access, baseUrl } from './server.ts';
import type { Turn } from './turn.ts';

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** The turn's question as a command for a POSIX shell. It stands alone, so running it leaves the conversation be. */
export function curlOf({ input, seen }: Turn): string {
  const { conversation_id, parent_message_id, message, messages, ...settings } = seen?.request ?? requestSettings();
  const [first] = input;
  const isPlain = input.length === 1 && first?.role === 'user' && typeof first.content === 'string';
  const body = { ...(isPlain ? { message: first.content } : { messages: input }), ...settings };
  return [
    `curl -N ${quoted(`${baseUrl}chat`)}`,
    ...(access.value.key ? ['-H "Authorization: Bearer $STEPSTREAM_KEY"'] : []),
    `-H 'Content-Type: application/json'`,
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(' \\\n  ');
}
