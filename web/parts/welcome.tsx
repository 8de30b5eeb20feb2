import { ask } from '../state/asking.ts';
import { ActionButton } from './buttons.tsx';
import { useChoices } from './pickers.tsx';

/** Each is shown only where its tool is on, and each makes `demo/echo` call that tool. */
const SUGGESTIONS = [
  { tools: ['calculator'], hint: 'Watch a tool call', text: 'What is 17 * 23?' },
  { tools: ['current_time'], hint: 'Ask the clock', text: 'What time is it in Asia/Tokyo?' },
  { tools: ['calculator', 'current_time'], hint: 'Run two at once', text: 'What is 2 ^ 32? And the date?' },
  { tools: [], hint: 'Just talk', text: 'Hello! What can you do?' },
];

export function Welcome() {
  const { agent, enabled, model, usualModel } = useChoices();
  const usable = SUGGESTIONS.filter(({ tools }) => tools.every((tool) => enabled.some(({ name }) => name === tool)));
  return (
    <div class="welcome">
      <img src="assets/icon.svg" alt="" />
      <h2>What shall we work on?</h2>
      <p class="quiet">{agent?.description || 'See every thought and tool call as it happens.'}</p>
      <div class="suggestions">
        {usable.map(({ hint, text }) => (
          <ActionButton key={text} does={() => ask(text)}>
            <small>{hint}</small>
            {text}
          </ActionButton>
        ))}
      </div>
      {(model ?? usualModel) === 'demo/echo' && (
        <small class="quiet">
          <code>demo/echo</code> follows a few fixed rules. For a real model, start the server with{' '}
          <code>OPENAI_API_KEY</code> or <code>ANTHROPIC_API_KEY</code>.
        </small>
      )}
    </div>
  );
}
