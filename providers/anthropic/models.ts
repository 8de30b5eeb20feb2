import type { ThinkingLevel } from '../../src/protocol/chat-request.ts';
import type { Quirks } from '../quirks.ts';

export interface ModelTraits {
  /** `budget`: off unless given a number of tokens. The others are adaptive, and differ in their default. */
  thinking: 'budget' | 'off_by_default' | 'on_by_default';
  /** The `thinking.type` that switches it off, if any does. */
  off?: 'disabled' | 'between_tools';
  levels: readonly ThinkingLevel[];
  takesForcedChoice: boolean;
  /** The API requires `max_tokens`, and thinking counts toward it. */
  defaultMaxTokens: number;
}

const NEWEST: ModelTraits = {
  thinking: 'on_by_default',
  levels: ['low', 'medium', 'high', 'xhigh', 'max'],
  takesForcedChoice: false,
  defaultMaxTokens: 64_000,
};
const FIFTH: ModelTraits = { ...NEWEST, off: 'disabled', takesForcedChoice: true };
const FOURTH: ModelTraits = { ...FIFTH, thinking: 'off_by_default', defaultMaxTokens: 32_000 };

/** The first match applies. A Claude that is not listed is taken to be like the newest. */
const FAMILIES: [RegExp, ModelTraits][] = [
  [/claude-\w+-4-6(?!\d)/, { ...FOURTH, levels: ['low', 'medium', 'high', 'max'] }],
  [/claude-\w+-4-[7-9](?!\d)/, FOURTH],
  [/claude-(\w+-4|3-7)(?!\d)/, { ...FOURTH, thinking: 'budget' }],
  [/claude-(haiku-5|(opus|sonnet)-5(?!-\d(?!\d)))/, FIFTH],
  [/claude-sonnet-5-5(?!\d)/, { ...NEWEST, off: 'between_tools' }],
  [/claude-fable-5(?!-\d(?!\d))/, { ...NEWEST, takesForcedChoice: true }],
  [/claude-[a-z]/, NEWEST],
];

/** Another vendor's model behind this API. */
const UNKNOWN: ModelTraits = { ...FOURTH, levels: ['low', 'medium', 'high'], defaultMaxTokens: 8192 };

/** What Anthropic's own list says of the model goes before what its name suggests. */
export function traitsOf(model: string, { listed, onlyClaude }: Quirks): ModelTraits {
  const name = model.replaceAll('.', '-');
  const family = FAMILIES.find(([pattern]) => pattern.test(name))?.[1] ?? (onlyClaude ? FOURTH : UNKNOWN);
  if (!listed) return family;
  const { thinkingTypes: types, levels = family.levels, maxOutput = Infinity } = listed;
  return {
    ...family,
    levels,
    defaultMaxTokens: Math.min(family.defaultMaxTokens, maxOutput),
    ...(types && {
      thinking: types.includes('adaptive') ? family.thinking : 'budget',
      off: (['disabled', 'between_tools'] as const).find((type) => types.includes(type)),
    }),
  };
}
