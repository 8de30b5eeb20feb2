import type { Provider } from '../../src/model/provider.ts';
import { withSchemaInstruction } from '../schema/response-format.ts';
import { AnswerParser } from './answer-parser.ts';
import { inWords } from './request.ts';

/** For models without tool calling of their own: the provider inside sees only text, and the loop sees calls. */
export function withPromptTools(provider: Provider): Provider {
  return {
    ...provider,
    maxTools: undefined,
    async call(request, sink, signal) {
      const { tools, messages } = request;
      const knowsMarkup = tools.length > 0 || messages.some(({ role }) => role === 'tool');
      if (!knowsMarkup) return provider.call(withSchemaInstruction(request), sink, signal);

      const parser = new AnswerParser(sink, tools);
      const outcome = await provider.call(inWords(request), parser.input, signal);
      parser.end(outcome.finish !== 'stop');
      return outcome;
    },
  };
}
