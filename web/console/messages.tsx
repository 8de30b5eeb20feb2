import type { Message, ModelCall } from '../../client/index.ts';
import { Code } from '../markdown/code.tsx';
import { Picture } from '../markdown/outside.tsx';
import { indented } from '../state/json.ts';

type Sent = ModelCall['messages'][number];

/** Character for character. Markdown would hide some of what the model read or wrote. */
export const Text = ({ of }: { of: string }) => (
  <p class="exact" dir="auto">
    {of}
  </p>
);

export const CallOfTool = ({ name, arguments: args }: { name: string; arguments: string }) => (
  <Code label={`Call of ${name}`} language="json" text={indented(args)} />
);

export function Content({ of }: { of: NonNullable<(Sent | Message)['content']> }) {
  if (typeof of === 'string') return of ? <Text of={of} /> : null;
  return (
    <>
      {of.map((part, at) => {
        if (part.type === 'text') return <Text key={at} of={part.text} />;
        // An address that ends at its comma has had its bytes left out.
        if (part.type === 'image_url' && !part.image_url.url.endsWith(','))
          return <Picture key={at} url={part.image_url.url} alt="Attached" />;
        return (
          <p key={at} class="notice">
            {part.type === 'file' ? ['A file', part.file.filename].filter(Boolean).join(': ') : 'An image'}
          </p>
        );
      })}
    </>
  );
}

export const SentMessage = ({ of: { role, content, tool_calls, tool_call_id, provider_state } }: { of: Sent }) => (
  <div class={`message message-${role}`}>
    <h4>
      {role} {tool_call_id && <code>{tool_call_id}</code>}
    </h4>
    <Content of={content} />
    {tool_calls?.map((call, at) => (
      <CallOfTool key={at} {...call.function} />
    ))}
    {provider_state != null && (
      <p class="notice">With the provider's own reasoning or signatures, which the JSON has.</p>
    )}
  </div>
);
