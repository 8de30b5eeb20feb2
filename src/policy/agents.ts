import { z } from 'zod';
import { hooksSchema } from '../hooks/schema.ts';
import { refusedRoleOf } from '../log/refused-messages.ts';
import { type ClientTool, type RunSettings, runSettingsSchema } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { canonicalJson, type JsonObject } from '../support/json.ts';
import { quote, suggestion } from '../support/text.ts';
import type { Caller } from './caller.ts';
import type { Permissions } from './roles.ts';
import { fillTemplate } from './template.ts';

const presetSchema = runSettingsSchema.omit({ agent: true });

/** One entry of the config file's `agents`: fields of a request, and what a request may not change. */
export const agentSchema = presetSchema.extend({
  description: z.string().optional(),
  /** By provider: what to merge into the vendor's request. */
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
  /** `true` is every field but `context`. */
  locked: z.union([z.literal(true), z.array(presetSchema.keyof())]).optional(),
  /** `system` covers `developer`, and `tool` covers an assistant's calls. */
  refuseRoles: z.array(z.enum(['system', 'tool', 'assistant'])).optional(),
  /** The agents that it may hand a run to. */
  handoffs: z.array(z.string()).optional(),
  /** The agents that it may start as child runs. */
  delegates: z.array(z.string()).optional(),
  /** They are called after the global ones. */
  hooks: hooksSchema.optional(),
});

export type Agent = z.output<typeof agentSchema>;
export type AgentConfig = z.input<typeof agentSchema>;
type Field = keyof z.output<typeof presetSchema>;

const FIELDS: Field[] = presetSchema.keyof().options;

/** What lets a caller choose the model or the prompt. */
const OPERATOR_FIELDS: Field[] = ['model', 'fallback_models', 'system'];

/** A request's settings after its conversation and its agent have had their say. */
export interface Merged {
  settings: RunSettings;
  agent?: Agent;
  /** The request's settings over its conversation's, without the agent's. */
  given?: RunSettings;
  /** The patterns in `tools` are the agent's, though client tools have joined them. */
  hasAgentsTools?: boolean;
  refusedRoles?: string[];
  locksToolChoice?: boolean;
  /** The caller's own tools, beside whichever the settings select. */
  addedTools?: ClientTool[];
  /** The caller's protocol has no way to approve a call or take a step. */
  unattended?: boolean;
}

export class Agents {
  readonly #agents: Map<string, Agent>;
  readonly #targets: Set<string>;
  /** Whether a request must name an agent. */
  readonly required: boolean;

  constructor(agents: Record<string, Agent>, required: boolean) {
    this.#agents = new Map(Object.entries(agents));
    this.#targets = new Set(Object.values(agents).flatMap(({ handoffs = [] }) => handoffs));
    this.required = required;
  }

  list(): [name: string, agent: Agent][] {
    return [...this.#agents];
  }

  get(name: string | undefined): Agent | undefined {
    return name === undefined ? undefined : this.#agents.get(name);
  }

  /** Whether any agent hands off to this one. Without a name: to any. */
  isHandedTo(name: string | undefined): boolean {
    return name === undefined ? this.#targets.size > 0 : this.#targets.has(name);
  }

  lockedIn({ locked = [] }: Agent): Field[] {
    if (locked === true) return FIELDS.filter((field) => field !== 'context');
    // A fallback is one failed call away from being the model.
    const implied: Field[] = locked.includes('model') ? ['fallback_models'] : [];
    return [...new Set([...locked, ...implied, ...(this.required ? OPERATOR_FIELDS : [])])];
  }

  /** The request wins over the conversation's settings, and those over the agent's, except where that has locked a field. */
  merge(request: RunSettings, stored: RunSettings, input: Message[], allowed: Permissions): Merged {
    const name = request.agent ?? stored.agent;
    if (name === undefined && this.required)
      throw new Refusal('agent_required', 'This server runs only agents. Name one in agent; GET /agents lists them.');
    const agent = this.#find(name, allowed);
    const context = (agent?.context ?? stored.context ?? request.context) && {
      ...agent?.context,
      ...stored.context,
      ...request.context,
    };
    const settings: RunSettings = { ...agent, ...stored, ...request, context };
    if (!agent) return { settings };

    const locked = this.lockedIn(agent);
    for (const field of locked) {
      if (request[field] !== undefined && canonicalJson(request[field]) !== canonicalJson(agent[field]))
        throw lockedBy(name, field);
      Object.assign(settings, { [field]: agent[field] });
    }
    const refusedRoles = [...(agent.refuseRoles ?? []), ...(locked.includes('system') ? ['system'] : [])];
    checkRoles(input, refusedRoles);
    const given = agent.handoffs && givenIn(request, stored);
    return { settings, agent, given, refusedRoles, locksToolChoice: locked.includes('tool_choice') };
  }

  /** Puts values in place of the variables in an agent's own prompt. `added` goes over the request's context. */
  fill(merged: Merged, who: Pick<Caller, 'owner' | 'claims'>, added: JsonObject | undefined): Merged {
    const { agent, settings } = merged;
    if (!agent?.system || settings.system !== agent.system) return merged;
    const system = fillTemplate(agent.system, who, { ...settings.context, ...added });
    return { ...merged, settings: { ...settings, system } };
  }

  addTools(merged: Merged, addedTools: ClientTool[] = []): Merged {
    if (addedTools.length === 0) return merged;
    if (merged.agent && this.lockedIn(merged.agent).includes('tools')) throw lockedBy(merged.settings.agent, 'tools');
    return { ...merged, addedTools };
  }

  /** Settings that are not yet a request's, in the form in which they can be tried out. */
  check(settings: RunSettings, allowed: Permissions): Merged {
    const agent = this.#find(settings.agent, allowed);
    return { settings: { ...agent, ...settings }, agent };
  }

  #find(name: string | undefined, allowed: Permissions): Agent | undefined {
    const agent = name !== undefined && allowed.agents(name) ? this.#agents.get(name) : undefined;
    if (name !== undefined && !agent)
      throw new Refusal(
        'unknown_agent',
        `Unknown agent ${quote(name)}.${suggestion(name, [...this.#agents.keys()].filter(allowed.agents))}`,
      );
    return agent;
  }
}

function givenIn(request: RunSettings, stored: RunSettings): RunSettings {
  const context = (stored.context ?? request.context) && { ...stored.context, ...request.context };
  const all: RunSettings = { ...stored, ...request, context };
  return Object.fromEntries(FIELDS.flatMap((field) => (all[field] === undefined ? [] : [[field, all[field]]])));
}

export const patternsOf = (tools: RunSettings['tools']): string[] | undefined =>
  tools?.filter((entry) => typeof entry === 'string');

/** The server's tools that a run of this agent may have. Without an agent, that is all of them. */
export const toolsOfAgent = (agent: Agent | undefined): string[] => patternsOf(agent?.tools) ?? ['*'];

function lockedBy(agent: string | undefined, field: Field): Refusal {
  return new Refusal('field_locked', `${field} cannot be set: the agent ${quote(agent ?? '')} has locked it.`, {
    field,
  });
}

export function checkRoles(input: Message[], refused: string[]): void {
  for (const [at, message] of input.entries()) {
    const role = refusedRoleOf(message, refused);
    if (role)
      throw new Refusal('field_locked', `messages[${at}]: this agent takes no ${role} messages from a caller.`, {
        field: 'messages',
      });
  }
}
