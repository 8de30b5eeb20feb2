import type { AgentListing, ChatRequest, ModelListing, ToolListing } from '../../client/index.ts';
import { client } from './server.ts';
import { keep, recall } from './storage.ts';
import { Store } from './store.ts';
import { thread } from './thread.ts';
import { handedTo } from './turn.ts';

const MAX_NAMED_TOOLS = 512;

export interface Catalog {
  models: ModelListing[];
  agents: AgentListing[];
  tools: ToolListing[];
}

export interface Choices {
  model: string;
  agent: string;
  /** In place of `agent`, in the conversation on screen, until another is chosen. */
  handedTo?: string;
  variables: Record<string, string>;
  /** Tools are on unless named here, so that one added to the server is on too. */
  toolsOff: string[];
  thinking: '' | 'off' | 'low' | 'medium' | 'high';
  stepMode: boolean;
}

export const catalog = new Store<Catalog>({ models: [], agents: [], tools: [] });

export const choices = new Store<Choices>({
  model: '',
  agent: '',
  variables: {},
  toolsOff: [],
  thinking: '',
  stepMode: false,
  ...recall<Choices>('localStorage', 'choices'),
});
choices.listen(() => keep('localStorage', 'choices', { ...choices.value, handedTo: undefined }));

let shown = '';
thread.listen(() => {
  const { id, turns } = thread.value;
  const agent = handedTo(turns);
  const now = JSON.stringify([id, agent, agent && turns.findLast(({ summary }) => summary)?.runId]);
  if (now !== shown) choices.set({ handedTo: agent });
  shown = now;
});

export async function loadCatalog(): Promise<void> {
  const [models, agents, tools] = await Promise.all([client.models(), client.agents(), client.tools()]);
  catalog.set({ models, agents, tools });
}

/** What the choices come to on this server: one that it no longer offers, or that the agent has locked, is dropped. */
export function resolve({ models, agents, tools }: Catalog, chosen: Choices) {
  // A caller who is offered no model can only talk to agents.
  const agent =
    agents.find(({ name }) => name === (chosen.handedTo ?? chosen.agent)) ??
    (models.length === 0 ? agents[0] : undefined);
  const isLocked = (field: string) => agent?.locked.includes(field) ?? false;
  const offered = tools.filter(({ name }) => agent?.tools?.some((pattern) => matches(pattern, name)) ?? true);
  const usualModel = agent?.model ?? models.find((model) => model.default)?.id;
  return {
    agent,
    isLocked,
    offered,
    enabled: isLocked('tools') ? offered : offered.filter(({ name }) => !chosen.toolsOff.includes(name)),
    usualModel,
    model:
      isLocked('model') || (chosen.handedTo && agent?.model)
        ? undefined
        : models.find(({ id }) => id === chosen.model)?.id,
  };
}

export function missingVariables(): string[] {
  const { agent } = resolve(catalog.value, choices.value);
  return agent?.variables.filter((name) => !choices.value.variables[name]) ?? [];
}

export function requestSettings(): ChatRequest {
  const { thinking, stepMode, variables } = choices.value;
  const { agent, isLocked, offered, enabled, model, usualModel } = resolve(catalog.value, choices.value);
  return {
    agent: agent?.name,
    model: model ?? (usualModel || isLocked('model') ? undefined : catalog.value.models[0]?.id),
    tools: enabled.length < offered.length ? patternsFor(enabled, offered) : undefined,
    context: agent?.variables.length ? contextOf(agent.variables, variables) : undefined,
    thinking: thinking && !isLocked('thinking') ? thinking !== 'off' && thinking : undefined,
    step_mode: (stepMode && !isLocked('step_mode')) || undefined,
  };
}

/** A request cannot name thousands of tools. So among many, each is named by as much of its start as no tool that is off has. */
function patternsFor(enabled: ToolListing[], offered: ToolListing[]): string[] {
  const names = new Set(enabled.map(({ name }) => name));
  if (names.size <= MAX_NAMED_TOOLS) return [...names];
  const startsOf = (name: string) => Array.from(name, (_, at) => [...name].slice(0, at + 1).join(''));
  const taken = new Set(offered.flatMap(({ name }) => (names.has(name) ? [] : startsOf(name))));
  const patternFor = (name: string) => {
    const start = startsOf(name).find((each) => !taken.has(each));
    return start ? `${start}*` : name;
  };
  return [...new Set([...names].map(patternFor))];
}

function matches(pattern: string, name: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`).test(name);
}

/** `customer.name` becomes `{customer: {name}}`. */
function contextOf(names: string[], values: Record<string, string>): Record<string, unknown> {
  const context: Record<string, unknown> = Object.create(null);
  for (const name of names.filter((each) => values[each])) {
    const path = name.split('.');
    let holder = context;
    for (const key of path.slice(0, -1)) {
      if (typeof holder[key] !== 'object') holder[key] = Object.create(null);
      holder = holder[key] as Record<string, unknown>;
    }
    holder[path.at(-1) ?? name] = values[name];
  }
  return context;
}
