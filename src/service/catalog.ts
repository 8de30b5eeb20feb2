import type { Caller } from '../policy/caller.ts';
import { variablesIn } from '../policy/template.ts';
import type { AgentListing, ModelListing, ToolListing } from '../protocol/resources.ts';
import { valueAt } from '../support/json.ts';
import { anyOf } from '../support/text.ts';
import { isDeferred } from '../tools/selection.ts';
import type { Dependencies } from './runs.ts';

/** What a caller may use. */
export class Catalog {
  readonly #deps: Dependencies;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  tools(caller: Caller): ToolListing[] {
    const { tools, roles, agents } = this.#deps;
    const allowed = roles.permissions(caller).tools;
    const reachable = agents.required ? anyOf(this.agents(caller).flatMap((agent) => agent.tools ?? '*')) : () => true;
    return tools
      .list()
      .filter(({ name }) => allowed(name) && reachable(name))
      .map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters,
        repeatable: tool.policy.repeatable ?? false,
        approval: Boolean(tool.policy.approval),
        deferred: isDeferred(tool),
      }));
  }

  models(caller: Caller): ModelListing[] {
    const { models, roles, agents } = this.#deps;
    void models.discover();
    const ids = agents.required ? [] : models.list().filter(roles.permissions(caller).models);
    return ids.map((id) => ({ id, provider: id.slice(0, id.indexOf('/')), default: id === models.defaultModel }));
  }

  /** An agent's prompt and context are not shown. */
  agents(caller: Caller): AgentListing[] {
    const { agents, roles } = this.#deps;
    const allowed = roles.permissions(caller);
    return agents
      .list()
      .filter(([name]) => allowed.agents(name))
      .map(([name, agent]) => ({
        name,
        description: agent.description ?? '',
        model: agent.model,
        tools: agent.tools?.filter((entry) => typeof entry === 'string'),
        locked: agents.lockedIn(agent),
        variables: variablesIn(agent.system).filter(
          (variable) => valueAt(agent.context, variable.split('.')) === undefined,
        ),
      }));
  }
}
