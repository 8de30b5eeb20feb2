import { useState } from 'preact/hooks';
import { type Choices, choose } from '../state/choices.ts';
import { Dialog } from './forms.tsx';
import { Icon } from './icon.tsx';
import { useChoices } from './pickers.tsx';

// biome-ignore format: from least to most
const THINKING: [Choices['thinking'], string][] = [
  [undefined, "The model's own"], [false, 'Off'], [true, 'On'], ['minimal', 'Minimal'], ['low', 'Low'],
  ['medium', 'Medium'], ['high', 'High'], ['xhigh', 'Extra high'], ['max', 'Most'],
];

const valueFor = (level: Choices['thinking']) => (level === true ? 'on' : level === false ? 'off' : (level ?? ''));

export function RunOptions() {
  const [isOpen, setOpen] = useState(false);
  const { enabled, isLocked, isLoaded, usualStepMode, stepMode = usualStepMode } = useChoices();
  return (
    <>
      <button type="button" class="chip" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        <Icon name="sliders" />
        Tools <span class="count">{isLoaded ? enabled.length : '…'}</span>
      </button>
      <button
        type="button"
        class="chip"
        title="Pause after each round of tool calls"
        aria-pressed={stepMode}
        disabled={isLocked('step_mode')}
        onClick={() => choose({ stepMode: stepMode === usualStepMode ? !stepMode : undefined })}
      >
        <Icon name="pause" />
        Step mode
      </button>
      {isOpen && (
        <Dialog title="Tools and thinking" onClose={() => setOpen(false)}>
          <Thinking />
          <ToolList />
        </Dialog>
      )}
    </>
  );
}

function Thinking() {
  const { isLocked, usualThinking, thinking = usualThinking } = useChoices();
  // A request cannot take back what the agent has set.
  const levels = THINKING.filter(([level]) => level !== undefined || usualThinking === undefined);
  const pick = (value: string) => {
    const [level] = levels.find(([each]) => valueFor(each) === value) ?? [];
    choose({ thinking: level === usualThinking ? undefined : level });
  };
  return (
    <label class="row spread">
      Thinking
      <select
        value={valueFor(thinking)}
        disabled={isLocked('thinking')}
        onInput={(event) => pick(event.currentTarget.value)}
      >
        {levels.map(([level, label]) => (
          <option key={label} value={valueFor(level)}>
            {label}
          </option>
        ))}
      </select>
    </label>
  );
}

function ToolList() {
  const { chosen, offered, enabled, toolsOff, isLocked, isLoaded } = useChoices();
  if (!isLoaded) return <p class="quiet">The server has not listed its tools yet.</p>;
  if (offered.length === 0) return <p class="quiet">There are no tools to choose from.</p>;
  const allAreOn = toolsOff.length === 0;
  const toggle = (names: string[], on: boolean) =>
    choose({ toolsOff: [...chosen.toolsOff.filter((name) => !names.includes(name)), ...(on ? [] : names)] });
  const names = offered.map(({ name }) => name);
  return (
    <fieldset class="tool-list" aria-label="Tools" disabled={isLocked('tools')}>
      <div class="row spread">
        <span class="quiet">{isLocked('tools') ? 'The agent has locked its tools.' : 'What the model may call'}</span>
        <button type="button" onClick={() => (allAreOn ? toggle(names, false) : toggle(toolsOff, true))}>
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
