/**
 * How the provider reads a request and spells an answer. Events have every field that the vendor sends,
 * so that they cost as much to read.
 *
 * @typedef {object} Dialect
 * @property {(body: object) => {role: string, text: string}[]} messagesOf An answer is one message, whatever its parts.
 * @property {(promptTokens: number) => string} opening With the reasoning, where the vendor's models return it.
 * @property {(call: object, index: number, round: number) => string[]} call
 * @property {string} [beforeText]
 * @property {(delta: string) => Buffer} text
 * @property {(answer: Answer) => string} closing
 *
 * @typedef {object} Answer
 * @property {object[]} calls
 * @property {number} round
 * @property {import('../script.js').Script} script
 * @property {{prompt: number, completion: number}} tokens
 */

export const callId = ({ name }, round) => `call_${name}_${round}`;

/** Stands for a signature, or for sealed reasoning, and is about as long as a short one. */
export const SEAL = 'Zm9yIHRoZSBiZW5jaG1hcms'.repeat(20);

/** Each event is made once, because the provider shares the machine with the server that is being measured. */
export function remembered(eventFor) {
  const events = new Map();
  return (delta) => {
    if (!events.has(delta)) events.set(delta, Buffer.from(eventFor(delta)));
    return events.get(delta);
  };
}

export const plainText = (content) =>
  typeof content === 'string'
    ? content
    : (content ?? []).map(({ text, content }) => text ?? plainText(content)).join('');
