import type { ModelRequest, Sampling } from '../../src/model/provider.ts';
import type { Ignore } from '../dialect.ts';

/** Each setting by the name that callers know. */
export const SAMPLING_NAMES: Record<keyof Sampling, string> = {
  temperature: 'temperature',
  topP: 'top_p',
  stop: 'stop',
  seed: 'seed',
  frequencyPenalty: 'frequency_penalty',
  presencePenalty: 'presence_penalty',
  parallelToolCalls: 'parallel_tool_calls',
  verbosity: 'verbosity',
};

/** The settings that change which token is chosen. A model that reasons usually takes none of them. */
export const SHAPING: (keyof Sampling)[] = ['temperature', 'topP', 'frequencyPenalty', 'presencePenalty'];

/** The request without these settings. The caller is told of each that it had set. */
export function withoutSampling(
  request: ModelRequest,
  settings: readonly (keyof Sampling)[],
  ignore: Ignore,
  when = '',
): ModelRequest {
  let rest = request;
  for (const setting of settings) {
    if (request[setting] === undefined) continue;
    const name = SAMPLING_NAMES[setting];
    // Parallel calls are what every model does unless told otherwise.
    if (request[setting] !== true) ignore(name, `${request.model} takes no ${name}${when}.`);
    rest = { ...rest, [setting]: undefined };
  }
  return rest;
}
