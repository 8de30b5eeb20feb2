import { catalog, choices, resolve } from '../state/choices.ts';
import { useStore } from '../state/store.ts';

export function useChoices() {
  const [offer, chosen] = [useStore(catalog), useStore(choices)];
  return { ...resolve(offer, chosen), offer, chosen };
}

export function Pickers() {
  const { offer, chosen, agent, model, usualModel, isLocked } = useChoices();
  const ids = [...new Set([usualModel ?? [], offer.models.map(({ id }) => id)].flat())];
  const chooseAgent = (name: string) => {
    const bringsModel = offer.agents.some((each) => each.name === name && each.model);
    choices.set({ agent: name, handedTo: undefined, model: bringsModel ? '' : chosen.model });
  };
  // An agent that was handed the conversation comes with its own model, unless it is chosen along with another.
  const chooseModel = (id: string) =>
    choices.set({ model: id, agent: chosen.handedTo ?? chosen.agent, handedTo: undefined });
  const setVariable = (name: string, value: string) =>
    choices.set({ variables: { ...chosen.variables, [name]: value } });
  return (
    <>
      {ids.length > 0 && (
        <select
          aria-label="Model"
          title={isLocked('model') ? 'The agent has locked the model' : 'Model'}
          disabled={isLocked('model')}
          value={model ?? ids[0]}
          onInput={({ currentTarget: { value } }) => chooseModel(value === usualModel ? '' : value)}
        >
          {ids.map((id) => (
            <option key={id} value={id}>
              {id}
            </option>
          ))}
        </select>
      )}
      {offer.agents.length > 0 && (
        <select
          aria-label="Agent"
          value={agent?.name ?? ''}
          onInput={(event) => chooseAgent(event.currentTarget.value)}
        >
          {offer.models.length > 0 && <option value="">No agent</option>}
          {offer.agents.map(({ name, description }) => (
            <option key={name} value={name} title={description}>
              {name}
            </option>
          ))}
        </select>
      )}
      {agent?.variables.map((name) => (
        <label key={name} class="variable">
          {name}
          <input
            value={chosen.variables[name] ?? ''}
            onInput={(event) => setVariable(name, event.currentTarget.value)}
          />
        </label>
      ))}
    </>
  );
}
