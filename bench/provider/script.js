/**
 * A script tells the provider how to answer. It travels as the user's message, so any server passes it on.
 *
 * @typedef {object} Script
 * @property {number} deltas How many pieces of text the answer has.
 * @property {number} [pauseMs] The time between two of them.
 * @property {number} [holdAfter] Goes quiet after this many, until the benchmark releases the provider.
 * @property {boolean} [callsTools] Calls every tool at once first, and answers when it has their results.
 */

const WORDS = [' The', ' river', ' turns', ' north', ' past', ' the', ' café', ',', ' then', ' widens', '.\n'];

export const deltaAt = (index) => WORDS[index % WORDS.length];

export const textOf = (deltas) => Array.from({ length: deltas }, (_, index) => deltaAt(index)).join('');

/** The calls of a script that `callsTools`, each with a word that its result must hold. */
export const TOOL_CALLS = [
  { name: 'get_weather', argumentPieces: ['{"', 'city', '":"', 'Lisbon', '"}'], resultHolds: 'Lisbon' },
  { name: 'get_order', argumentPieces: ['{"', 'id', '":"', 'A1042', '"}'], resultHolds: 'A1042' },
];
