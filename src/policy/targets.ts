import { Refusal } from '../protocol/refusal.ts';
import { ConfigError } from '../support/errors.ts';
import { quote, suggestion } from '../support/text.ts';
import { agentToolName, type Targets, WAYS, type Way } from '../tools/agent-tools.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { Agent, Agents } from './agents.ts';
import type { Permissions } from './roles.ts';

/** Those that an agent's `handoffs` and `delegates` name, less any that the roles rule out or a client's tool stands in for. */
export function targetsOf(agent: Agent | undefined, agents: Agents, allowed: Permissions, taken: string[]): Targets {
  const reached = (way: Way) => {
    const names = [...new Set(agent?.[way])].filter(
      (name) => allowed.agents(name) && !taken.includes(agentToolName(way, name)),
    );
    const targets = names.map((name) => ({ agent: name, description: agents.get(name)?.description }));
    return targets.length > 0 ? targets : undefined;
  };
  return { handoffs: reached('handoffs'), delegates: reached('delegates') };
}

/** The config may have changed since the run was given the tool. */
export function checkStillListed(from: Agent | undefined, way: Way, target: string): void {
  if (!from?.[way]?.includes(target))
    throw new Refusal('forbidden', `This agent may no longer reach ${quote(target)}.`);
}

export function checkTargets(agents: Agents, tools: ToolRegistry): void {
  const names = agents.list().map(([name]) => name);
  const problemWith = (from: string, way: Way, target: string) => {
    if (!agents.get(target)) return `there is no agent ${quote(target)}.${suggestion(target, names)}`;
    if (way === 'handoffs' && target === from) return 'an agent cannot hand off to itself.';
    const tool = agentToolName(way, target);
    return tools.get(tool) && `a tool has the name ${quote(tool)} already.`;
  };
  for (const [name, agent] of agents.list()) {
    for (const way of WAYS) {
      const problem = agent[way]?.map((target) => problemWith(name, way, target)).find(Boolean);
      if (problem) throw new ConfigError(`agents.${name}.${way}: ${problem}`);
    }
  }
}
