export interface ModelTraits {
  /** `budget`: off unless given a number of tokens. The others are adaptive, and differ in their default. */
  thinking: 'budget' | 'off_by_default' | 'on_by_default' | 'always';
  takesForcedChoice: boolean;
  /** The API requires `max_tokens`, and thinking counts toward it. */
  defaultMaxTokens: number;
}

/** The first match applies. A Claude that is not listed is taken to be like the newest. */
const FAMILIES: [RegExp, ModelTraits][] = [
  [/claude-\w+-4-[6-9](?!\d)/, { thinking: 'off_by_default', takesForcedChoice: true, defaultMaxTokens: 32_000 }],
  [/claude-(\w+-4|3-7)(?!\d)/, { thinking: 'budget', takesForcedChoice: true, defaultMaxTokens: 32_000 }],
  [
    /claude-(haiku-5|(opus|sonnet)-5(?!-\d(?!\d)))/,
    { thinking: 'on_by_default', takesForcedChoice: true, defaultMaxTokens: 64_000 },
  ],
  [/claude-[a-z]/, { thinking: 'always', takesForcedChoice: false, defaultMaxTokens: 64_000 }],
];

/** Another vendor's model behind this API. */
const UNKNOWN: ModelTraits = { thinking: 'off_by_default', takesForcedChoice: true, defaultMaxTokens: 8192 };

export function traitsOf(model: string): ModelTraits {
  const name = model.replaceAll('.', '-');
  return FAMILIES.find(([pattern]) => pattern.test(name))?.[1] ?? UNKNOWN;
}
