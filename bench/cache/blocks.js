// A prompt as a cache sees it, whatever the dialect: a list of blocks, each with a kind, a text and perhaps a mark.
import { createHash } from 'node:crypto';
import { BYTES_PER_TOKEN } from './scenario.js';

export const tokensIn = (text) => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
export const digestOf = (...parts) => createHash('sha256').update(JSON.stringify(parts)).digest('base64url');

/** An `id` can make a prefix differ, but costs nothing. */
export const block = (kind, text, id = '') => ({ kind, text, id });
export const toolBlock = (name, description, schema) => block('tool', name + description + JSON.stringify(schema));
export const callBlock = (id, name, args) => block('call', name + args, id);
export const settingsBlock = (...settings) => block('settings', '', JSON.stringify(settings));

export const blocksOfReply = ({ thinking, text, calls }) => [
  ...(thinking ? [block('thinking', thinking)] : []),
  ...(text ? [block('assistant', text)] : []),
  ...calls.map(({ id, name, args }) => callBlock(id, name, args)),
];

export const marksIn = (blocks) => blocks.flatMap(({ mark }, at) => (mark ? { at, lifetime: mark } : []));

/** For each block, the key and the size of the prompt up to its end. */
export function prefixesOf(blocks, scope = '') {
  let key = scope;
  let tokens = 0;
  return blocks.map(({ kind, text, id }) => {
    key = digestOf(key, kind, text, id);
    tokens += tokensIn(text);
    return { kind, key, tokens };
  });
}

/** Claude binds thinking to all that was said before it. */
export function signatureOf(thinking, earlier) {
  const said = earlier.filter(({ kind }) => kind !== 'thinking' && kind !== 'settings');
  return digestOf(thinking, prefixesOf(said).at(-1)?.key);
}
