import { type Caller, whoIs } from '../policy/caller.ts';
import { variablesIn } from '../policy/template.ts';
import type { AgentListing, ModelListing, ToolListing } from '../protocol/resources.ts';
import { valueAt } from '../support/json.ts';
import { isDeferred } from '../tools/selection.ts';
import { inScope, type ToolScope } from '../tools/tool-set.ts';
import type { Dependencies } from './dependencies.ts';

/** What a caller may use. */
export class Catalog {
  readonly #deps: Dependencies;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  async tools(caller: Caller): Promise<ToolListing[]> {
    const scope = this.#toolScopeOf(caller);
    const allows = inScope(scope);
    return (await this.#deps.tools.of(whoIs(caller)).load(scope))
      .list()
      .filter(({ name, isUncallable }) => allows(name) && !isUncallable)
      .map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters,
        repeatable: tool.policy.repeatable ?? false,
        approval: Boolean(tool.policy.approval),
        deferred: isDeferred(tool),
      }));
  }

  /** Among those that need no sign-in. */
  hasTool(caller: Caller, name: string): boolean {
    return this.#deps.tools.get(name) !== undefined && inScope(this.#toolScopeOf(caller))(name);
  }

  #toolScopeOf(caller: Caller): ToolScope {
    const { roles, agents } = this.#deps;
    const reachable = agents.required ? this.agents(caller).flatMap((agent) => agent.tools ?? '*') : ['*'];
    return [roles.permissions(caller).toolPatterns, reachable];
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
        thinking: agent.thinking,
        step_mode: agent.step_mode,
        locked: agents.lockedIn(agent),
        variables: variablesIn(agent.system).filter(
          (variable) => valueAt(agent.context, variable.split('.')) === undefined,
        ),
      }));
  }
}
