import type { Ignore } from '../dialect.ts';
import { asList, asObject, asText } from '../shared/loose-json.ts';
import { SAMPLING_NAMES } from '../shared/sampling.ts';

/** The SDK's names for settings, with those that callers know. */
const SETTINGS = new Map(
  Object.entries({
    ...SAMPLING_NAMES,
    stopSequences: 'stop',
    maxOutputTokens: 'max_tokens',
    toolChoice: 'tool_choice',
    reasoning: 'thinking',
  }),
);

export function reportWarnings(warnings: unknown, ignore: Ignore): void {
  for (const { feature, setting, details, message } of asList(warnings).map(asObject)) {
    const named = asText(feature ?? setting) || 'AI SDK';
    const name = SETTINGS.get(named) ?? named;
    ignore(name, asText(details ?? message) || `This model takes no ${name}.`);
  }
}
