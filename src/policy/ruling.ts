import type { RunSpec } from '../log/entries.ts';
import type { RunState } from '../log/state.ts';
import type { Ruling } from '../loop/rules.ts';
import { quote } from '../support/text.ts';
import { type Agents, toolsOfAgent } from './agents.ts';
import type { Permissions, Roles } from './roles.ts';

/** What today's config says of a run, which may have started under another. */
export function rulingOn(state: RunState, agents: Agents, roles: Roles): Ruling {
  const { spec, kind } = state;
  const allowed = roles.permissions({ roles: roles.ofRun(state) });
  return {
    // A compaction is asked for by itself, and needs nothing of the agent whose turn it follows.
    forbidden: kind === 'chat' ? whyForbidden(spec, agents, allowed) : undefined,
    tools: [toolsOfAgent(agents.get(spec.agent)), allowed.toolPatterns],
  };
}

function whyForbidden(spec: RunSpec, agents: Agents, allowed: Permissions): string | undefined {
  const { agent, model, fallbackModels = [] } = spec;
  if (agent !== undefined) {
    if (!agents.get(agent)) return `The agent ${quote(agent)} is no longer on this server.`;
    return allowed.agents(agent) ? undefined : `The owner's roles no longer allow the agent ${quote(agent)}.`;
  }
  if (agents.required) return 'This server now runs only agents, and the run has none.';
  const lost = [model, ...fallbackModels].find((id) => !allowed.models(id));
  return lost && `The owner's roles no longer allow the model ${quote(lost)}.`;
}
