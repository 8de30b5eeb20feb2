/**
 * A script tells the provider how to answer. It travels as the user's message, so any server passes it on.
 *
 * @typedef {object} Script
 * @property {number} deltas How many pieces of text the answer has.
 * @property {number} [pauseMs] The time between two of them.
 * @property {number} [holdAfter] Goes quiet after this many, until the benchmark releases the provider.
 * @property {number} [toolRounds] Calls every tool at once this many times, and answers when it has the results.
 * @property {number} [earlier] How many messages must come before this one.
 * @property {boolean} [callsInText] Writes those calls as markup, like a model without native tool calling.
 * @property {string[]} [searches] Calls `find_tools` with each of these queries at once, and answers when it has the results.
 * @property {number} [children] Delegates the rest of the script this many times at once, and answers when it has the results.
 * @property {boolean} [json] Answers with `{"words": […]}`, one word to a delta.
 */

const WORDS = [' The', ' river', ' turns', ' north', ' past', ' the', ' café', ',', ' then', ' widens', '.\n'];

export function deltaAt(index, { deltas, json }) {
  const word = WORDS[index % WORDS.length];
  if (!json) return word;
  return `${index === 0 ? '{"words":[' : ','}${JSON.stringify(word)}${index === deltas - 1 ? ']}' : ''}`;
}

export const textOf = (script) => Array.from({ length: script.deltas }, (_, index) => deltaAt(index, script)).join('');

/** Messages of about 2,400 bytes, in a form that every dialect takes. */
export const longHistory = (count) =>
  Array.from({ length: count }, (_, index) => ({
    role: index % 2 === 0 ? 'user' : 'assistant',
    content: `${index}:${textOf({ deltas: 480 })}`,
  }));

/** A search for each query. It must find the tool that has the query as the first line of its description. */
export const searchCalls = (queries) =>
  queries.map((query) => ({
    name: 'find_tools',
    argumentPieces: [JSON.stringify({ query })],
    resultHolds: `"description":"${query}\\n`,
  }));

export const childCalls = ({ children, ...script }) =>
  Array(children).fill({
    name: 'agents__worker',
    argumentPieces: [JSON.stringify({ task: JSON.stringify(script) })],
    resultHolds: WORDS[1],
  });

/** The calls of one tool round, each with a word that only its result holds. */
export const TOOL_CALLS = [
  { name: 'get_weather', argumentPieces: ['{"', 'city', '":"', 'Lisbon', '"}'], resultHolds: 'celsius' },
  { name: 'get_order', argumentPieces: ['{"', 'id', '":"', 'A1042', '"}'], resultHolds: 'shipped' },
];
