import { THINKING_LEVELS, type ThinkingLevel } from '../../src/protocol/chat-request.ts';

const USUAL_LEVELS: readonly ThinkingLevel[] = ['low', 'medium', 'high'];

/** The level that a model has for one that was asked for. Of two that are as near, the higher. */
export function nearestLevel(wanted: true | ThinkingLevel, levels = USUAL_LEVELS): ThinkingLevel {
  const level = wanted === true ? 'medium' : wanted;
  const distance = (other: ThinkingLevel) => Math.abs(THINKING_LEVELS.indexOf(other) - THINKING_LEVELS.indexOf(level));
  const highestFirst = THINKING_LEVELS.filter((known) => levels.includes(known)).reverse();
  return highestFirst.sort((a, b) => distance(a) - distance(b))[0] ?? level;
}
