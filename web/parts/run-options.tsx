import { useState } from 'preact/hooks';
import { type Choices, choices } from '../state/choices.ts';
import { Dialog } from './forms.tsx';
import { Icon } from './icon.tsx';
import { useChoices } from './pickers.tsx';

const THINKING = { '': "The model's own", off: 'Off', low: 'Low', medium: 'Medium', high: 'High' };

export function RunOptions() {
  const [isOpen, setOpen] = useState(false);
  const { chosen, enabled, isLocked } = useChoices();
  return (
    <>
      <button type="button" class="chip" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <Icon name="sliders" />
        Tools <span class="count">{enabled.length}</span>
      </button>
      <button
        type="button"
        class="chip"
        title="Pause after each round of tool calls"
        aria-pressed={chosen.stepMode && !isLocked('step_mode')}
        disabled={isLocked('step_mode')}
        onClick={() => choices.set({ stepMode: !chosen.stepMode })}
      >
        <Icon name="pause" />
        Step mode
      </button>
      {isOpen && (
        <Dialog title="Tools and thinking" onClose={() => setOpen(false)}>
          <label class="row spread">
            Thinking
            <select
              value={isLocked('thinking') ? '' : chosen.thinking}
              disabled={isLocked('thinking')}
              onInput={(event) => choices.set({ thinking: event.currentTarget.value as Choices['thinking'] })}
            >
              {Object.entries(THINKING).map(([value, label]) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </select>
          </label>
          <ToolList />
        </Dialog>
      )}
    </>
  );
}

function ToolList() {
  const { chosen, offered, enabled, isLocked } = useChoices();
  if (offered.length === 0) return <p class="quiet">There are no tools to choose from.</p>;
  const allAreOn = enabled.length === offered.length;
  const toggle = (names: string[], on: boolean) =>
    choices.set({ toolsOff: [...chosen.toolsOff.filter((name) => !names.includes(name)), ...(on ? [] : names)] });
  const names = offered.map(({ name }) => name);
  return (
    <fieldset class="tool-list" aria-label="Tools" disabled={isLocked('tools')}>
      <div class="row spread">
        <span class="quiet">{isLocked('tools') ? 'The agent has locked its tools.' : 'What the model may call'}</span>
        <button type="button" onClick={() => toggle(names, !allAreOn)}>
          {allAreOn ? 'Turn all off' : 'Turn all on'}
        </button>
      </div>
      {offered.map((tool) => (
        <label key={tool.name}>
          <input
            type="checkbox"
            checked={enabled.includes(tool)}
            onInput={(event) => toggle([tool.name], event.currentTarget.checked)}
          />
          <span>
            <code>{tool.name}</code> {tool.approval && <span class="count">asks first</span>}
            <small>{tool.description}</small>
          </span>
        </label>
      ))}
    </fieldset>
  );
}
