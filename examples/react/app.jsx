import { useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  generateId,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai';
import { useEffect } from 'react';
import { createRoot } from 'react-dom/client';

const api = 'http://127.0.0.1:3000/ai-sdk/chat';

const pageTitle = { type: 'function', function: { name: 'page_title', description: 'The title of the open page' } };

// The body takes the fields of /chat: here, all of the server's tools, and one that runs in the browser.
const transport = new DefaultChatTransport({ api, body: { tools: ['*', pageTitle] } });

// The run goes on through a reload. The page needs only the chat's id and its messages to pick it up.
const saved = JSON.parse(sessionStorage.getItem('chat')) ?? { id: generateId(), messages: [] };

function App() {
  const chat = useChat({
    ...saved,
    transport,
    resume: true,
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      if (toolName === 'page_title') chat.addToolOutput({ tool: toolName, toolCallId, output: document.title });
    },
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithToolCalls(state) || lastAssistantMessageIsCompleteWithApprovalResponses(state),
  });
  const { id, messages, status, error } = chat;
  const isBusy = status === 'submitted' || status === 'streaming';

  useEffect(() => sessionStorage.setItem('chat', JSON.stringify({ id, messages })), [id, messages]);

  // chat.stop() would only close the connection.
  const stop = () => fetch(`${api}/${id}/stop`, { method: 'POST' }).catch(chat.stop);

  return (
    <>
      {messages.map((message) => (
        <article key={message.id} className={message.role}>
          {message.parts.map((part, at) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: parts have no id, and are only ever appended
            <Part key={at} part={part} onAnswer={message === messages.at(-1) && chat.addToolApprovalResponse} />
          ))}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={(form) => void chat.sendMessage({ text: form.get('message') })}>
        <input name="message" aria-label="Message" placeholder="What is 17 * 23?" autoComplete="off" required />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
        <button type="button" disabled={!isBusy} onClick={stop}>
          Stop
        </button>
        <button type="button" disabled={isBusy || messages.length === 0} onClick={() => chat.regenerate()}>
          Regenerate
        </button>
      </form>
    </>
  );
}

function Part({ part, onAnswer }) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (isToolUIPart(part)) return <ToolCall part={part} onAnswer={onAnswer} />;
  if (part.type !== 'reasoning') return null;
  return (
    <details>
      <summary>Thinking</summary>
      <p>{part.text}</p>
    </details>
  );
}

function ToolCall({ part, onAnswer }) {
  const { state, input, output, errorText, approval } = part;
  return (
    <fieldset>
      <legend>{getToolName(part)}</legend>
      <pre>{JSON.stringify(input)}</pre>
      <pre>{state === 'output-denied' ? 'Denied' : (errorText ?? JSON.stringify(output))}</pre>
      {/* A later message has cancelled the call. */}
      {state === 'approval-requested' && !onAnswer && <p>Not run</p>}
      {state === 'approval-requested' &&
        onAnswer &&
        [true, false].map((approved) => (
          <button key={approved} type="button" onClick={() => onAnswer({ id: approval.id, approved })}>
            {approved ? 'Approve' : 'Deny'}
          </button>
        ))}
    </fieldset>
  );
}

createRoot(document.getElementById('app')).render(<App />);
