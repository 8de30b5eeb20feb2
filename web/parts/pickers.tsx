import { useState } from 'preact/hooks';
import { catalog, choices, choose, resolve } from '../state/choices.ts';
import { useStore } from '../state/store.ts';

export function useChoices() {
  const offer = useStore(catalog);
  return { ...resolve(offer, useStore(choices)), offer };
}

export function Pickers() {
  const { offer, chosen, agentName, agent, needsAgent, model, usualModel, isLocked, isLoaded } = useChoices();
  if (!isLoaded) return null;
  const ids = [...new Set([usualModel ?? [], offer.models.map(({ id }) => id), model ?? []].flat())];
  const chooseAgent = (name: string) => {
    const bringsModel = offer.agents.some((each) => each.name === name && each.model);
    choose({ agent: name, model: bringsModel ? '' : chosen.model });
  };
  return (
    <>
      {ids.length > 0 && (
        <select
          aria-label="Model"
          title={isLocked('model') ? 'The agent has locked the model' : 'Model'}
          disabled={isLocked('model')}
          value={model ?? ids[0]}
          onInput={({ currentTarget: { value } }) => choose({ model: value === usualModel ? '' : value })}
        >
          {ids.map((id) => (
            <option key={id} value={id}>
              {id}
            </option>
          ))}
        </select>
      )}
      {(agentName || offer.agents.length > 0) && (
        <select aria-label="Agent" value={agentName ?? ''} onInput={(event) => chooseAgent(event.currentTarget.value)}>
          {!needsAgent && <option value="">No agent</option>}
          {agentName && !agent && <option value={agentName}>{agentName} (not available)</option>}
          {offer.agents.map(({ name, description }) => (
            <option key={name} value={name} title={description}>
              {name}
            </option>
          ))}
        </select>
      )}
      <Variables />
    </>
  );
}

/** On a phone, more than two are folded behind a button. */
function Variables() {
  const { variables: names, chosen } = useChoices();
  const [isOpen, setOpen] = useState(false);
  if (names.length === 0) return null;
  const folds = names.length > 2;
  const filled = names.filter((name) => chosen.variables[name]).length;
  return (
    <>
      {folds && (
        <button
          type="button"
          class={`chip narrow-only ${filled < names.length ? 'lacking' : ''}`}
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        >
          Variables <span class="count">{`${filled}/${names.length}`}</span>
        </button>
      )}
      <div class={folds && !isOpen ? 'variables folded' : 'variables'}>
        {names.map((name) => (
          <label key={name} class="variable">
            <span>{name}</span>
            <input
              dir="auto"
              value={chosen.variables[name] ?? ''}
              onInput={(event) => choose({ variables: { ...chosen.variables, [name]: event.currentTarget.value } })}
            />
          </label>
        ))}
      </div>
    </>
  );
}
