import { z } from 'zod';
import { type ModelRequest, type Provider, ProviderError } from '../src/model/provider.ts';
import { describeIssues, explainIssue } from '../src/protocol/problems.ts';
import { messageOf } from '../src/support/errors.ts';
import { nextTurn } from '../src/support/event-loop.ts';

/** One answer of a scripted model. */
export interface Turn {
  thinking?: string;
  text?: string;
  /** `arguments` is an object, or the very text that the model writes. */
  calls?: { name: string; arguments?: object | string }[];
}

/** The answers in order, or a function that is asked for each. `index` counts the model's calls from 0. */
export type Script = readonly Turn[] | ((request: ModelRequest, index: number) => Turn | Promise<Turn>);

export interface ScriptedModel extends Pick<Provider, 'call' | 'models'> {
  /** All that it has been asked, oldest first. */
  readonly requests: ModelRequest[];
}

const turnSchema = z.strictObject({
  thinking: z.string().default(''),
  text: z.string().default(''),
  calls: z.array(z.strictObject({ name: z.string(), arguments: z.unknown().default({}) })).default([]),
});

/** A provider that says what a test tells it to. */
export function scriptedModel(script: Script): ScriptedModel {
  if (typeof script !== 'function' && !Array.isArray(script))
    throw new TypeError('scriptedModel takes a list of turns, or a function that gives one.');
  const requests: ModelRequest[] = [];
  return {
    models: ['scripted'],
    requests,
    async call(request, sink, signal) {
      /** Word by word, so that whatever reads the stream is tried on more than one piece. */
      async function stream(text: string, emit: (word: string) => void): Promise<void> {
        for (const word of text.split(/(?<=\s)(?=\S)/)) {
          await nextTurn();
          signal.throwIfAborted();
          emit(word);
        }
      }

      const asked = structuredClone(request);
      const index = requests.push(asked) - 1;
      const { thinking, text, calls } = await turnOf(script, asked, index);
      await stream(thinking, (word) => sink.thinking(word));
      await stream(text, (word) => sink.text(word));
      for (const [position, { name, arguments: args }] of calls.entries()) {
        const handle = sink.openCall(`call_${index}_${position}`, name);
        sink.callArguments(handle, typeof args === 'string' ? args : JSON.stringify(args));
      }
      return { finish: 'stop' };
    },
  };
}

/** A fault in the script fails the run with its own words, so that the test shows them. */
async function turnOf(script: Script, request: ModelRequest, index: number): Promise<z.output<typeof turnSchema>> {
  try {
    if (typeof script !== 'function' && index >= script.length) throw new Error(`it has only ${script.length}.`);
    const turn = typeof script === 'function' ? await script(request, index) : script[index];
    const { data, error } = turnSchema.safeParse(turn, { error: explainIssue });
    if (error) throw new Error(describeIssues(error.issues).join('; '));
    return data;
  } catch (error) {
    if (error instanceof ProviderError) throw error;
    throw new ProviderError('provider_rejected', `The script gives no turn ${index + 1}: ${messageOf(error)}`);
  }
}
