import type { ModelMessage, ModelPart, ModelTool } from '../../model/provider.ts';
import type { ModelCall } from '../../protocol/admin.ts';
import type { ReplayedRequest } from './replay.ts';

/** A request in the API's words, which are the same for every vendor. */
export function shownRequest(request: ReplayedRequest) {
  return {
    system: request.system,
    tools: request.tools.map(shownTool),
    hosted_tools: request.hostedTools?.length ? [...request.hostedTools] : undefined,
    messages: request.messages.map(shownMessage),
    tool_choice: request.toolChoice,
    temperature: request.temperature,
    top_p: request.topP,
    stop: request.stop,
    seed: request.seed,
    frequency_penalty: request.frequencyPenalty,
    presence_penalty: request.presencePenalty,
    parallel_tool_calls: request.parallelToolCalls,
    verbosity: request.verbosity,
    max_tokens: request.maxTokens,
    thinking: request.thinking,
    response_schema: request.responseSchema,
    options: request.options,
  } satisfies Partial<ModelCall>;
}

function shownTool({ name, description, parameters, closedParameters, strict }: Partial<ModelTool> & { name: string }) {
  return { name, description, parameters, closed_parameters: closedParameters, strict };
}

function shownMessage(message: ModelMessage): ModelCall['messages'][number] {
  if (message.role === 'user') return { role: 'user', content: contentOf(message.parts) };
  if (message.role === 'tool') {
    const content = contentOf([{ type: 'text', text: message.text }, ...message.media]);
    return { role: 'tool', tool_call_id: message.callId, content };
  }
  const calls = message.calls.map(({ id, ...called }) => ({ id, type: 'function' as const, function: called }));
  return {
    role: 'assistant',
    content: message.text,
    tool_calls: calls.length > 0 ? calls : undefined,
    provider_state: message.state,
  };
}

function contentOf(parts: ModelPart[]): ModelCall['messages'][number]['content'] {
  const [first] = parts;
  if (parts.length === 1 && first?.type === 'text') return first.text;
  return parts.map((part) => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    if (part.type === 'image_url') return { type: 'image_url', image_url: part.image_url };
    return { type: 'file', file: part.file, text: part.text };
  });
}
