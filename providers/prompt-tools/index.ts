import type { ModelOutcome, ModelRequest, ModelSink, Provider } from '../../src/model/provider.ts';
import { AnswerParser } from './answer-parser.ts';
import { inWords } from './request.ts';

export const involvesTools = ({ tools, messages }: ModelRequest): boolean =>
  tools.length > 0 || messages.some(({ role }) => role === 'tool');

/** A call as a model without tool calling of its own gets it: it sees only text, and the loop sees calls. */
export function toolsInPrompt(request: ModelRequest, sink: ModelSink) {
  const parser = new AnswerParser(sink, request.tools);
  const finish = (outcome: ModelOutcome) => {
    parser.end(outcome.finish !== 'stop');
    return outcome;
  };
  return { request: inWords(request), sink: parser.input, finish };
}

/** The same provider, with tools in the prompt for all its models. */
export function withPromptTools(provider: Provider): Provider {
  return {
    name: provider.name,
    get models() {
      return provider.models;
    },
    contextWindow: provider.contextWindow?.bind(provider),
    discover: provider.discover?.bind(provider),
    call(asked, outer, signal) {
      if (!involvesTools(asked)) return provider.call({ ...asked, responseSchema: undefined }, outer, signal);
      const { request, sink, finish } = toolsInPrompt(asked, outer);
      return provider.call(request, sink, signal).then(finish);
    },
  };
}
