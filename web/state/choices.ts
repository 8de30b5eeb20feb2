import type { AgentListing, ChatRequest, ModelListing, ToolListing } from '../../client/index.ts';
import { account } from './account.ts';
import { client } from './server.ts';
import { keep, own, recall } from './storage.ts';
import { Store } from './store.ts';
import { thread } from './thread.ts';
import { agentOf, isHandoff } from './turn.ts';

const MAX_NAMED_TOOLS = 512;
/** Of how many conversations the variables are kept. */
const MAX_KEPT = 200;

export interface Catalog {
  isLoaded: boolean;
  models: ModelListing[];
  agents: AgentListing[];
  tools: ToolListing[];
}

type Variables = Record<string, string>;

/** What is absent or empty is left to the agent and the server. */
export interface Choices {
  model: string;
  agent: string;
  variables: Variables;
  /** Tools are on unless named here, so that one added to the server is on too. */
  toolsOff: string[];
  thinking?: ChatRequest['thinking'];
  stepMode?: boolean;
}

interface Layers {
  /** Kept in the browser, for every conversation. */
  usual: Choices;
  /** What the conversation on screen was last run with. It goes before `usual`, until the user chooses anew. */
  here: Partial<Choices>;
  /** What the server uses for a field that a request leaves out, before it turns to the agent. */
  stored: ChatRequest;
}

const NO_CHOICES: Choices = { model: '', agent: '', variables: {}, toolsOff: [] };

export const catalog = new Store<Catalog>({ isLoaded: false, models: [], agents: [], tools: [] });

export const choices = new Store<Layers>({ usual: NO_CHOICES, here: {}, stored: {} });

export function choose(change: Partial<Choices>): void {
  const { usual, here } = choices.value;
  // Picking a model or a variable is picking it for the agent on screen.
  const adopted = 'model' in change || 'variables' in change || 'agent' in change ? here : {};
  choices.set({ usual: { ...usual, ...adopted, ...change }, here: adopted === here ? {} : here });
  own.keep('localStorage', 'choices', choices.value.usual);
}

account.watch(
  ({ me }) => me?.owner,
  () => choices.set({ usual: { ...NO_CHOICES, ...(own.recall<Choices>('localStorage', 'choices') ?? inherited()) } }),
);

/** Earlier releases kept one set for the whole browser. Its variables may be somebody else's. */
function inherited(): Choices {
  const old = recall<Omit<Choices, 'thinking'> & { thinking: Choices['thinking'] | 'off' | '' }>(
    'localStorage',
    'choices',
  );
  if (!old) return NO_CHOICES;
  const thinking = old.thinking === 'off' ? false : old.thinking || undefined;
  const kept = { ...old, variables: {}, thinking, stepMode: old.stepMode || undefined };
  keep('localStorage', 'choices', undefined);
  own.keep('localStorage', 'choices', kept);
  return kept;
}

thread.watch(({ id, turns, conversation }) => {
  const last = turns.at(-1);
  return JSON.stringify([id, last?.runId, last && agentOf(last), conversation?.settings ?? {}]);
}, followConversation);
catalog.watch(({ isLoaded }) => isLoaded, followConversation);

function followConversation(): void {
  const { id, turns, conversation } = thread.value;
  const last = turns.at(-1);
  const stored: ChatRequest = conversation?.settings ?? {};
  if (!last) {
    choices.set({ here: {}, stored });
    return;
  }
  const agent = agentOf(last) ?? '';
  const variables = keptVariables().find(([each]) => each === id)?.[1];
  const bringsModel = catalog.value.agents.some(({ name, model }) => name === agent && model);
  const isOther = agent !== choices.value.usual.agent;
  const isHandedOver = agent && turns.some(({ steps }) => steps.some(isHandoff));
  choices.set({
    here: { agent, ...(variables && { variables }), ...(isOther && bringsModel && { model: '' }) },
    stored: isHandedOver ? { ...stored, agent } : stored,
  });
}

const keptVariables = () => own.recall<[string, Variables][]>('localStorage', 'variables') ?? [];

/** The server does not give a run's variables back. */
export function keepVariables(id: string): void {
  const { agent, chosen } = resolve(catalog.value, choices.value);
  const others = keptVariables().filter(([each]) => each !== id);
  if (agent?.variables.length)
    own.keep('localStorage', 'variables', [[id, chosen.variables], ...others].slice(0, MAX_KEPT));
}

export async function loadCatalog(): Promise<void> {
  const [models, agents, tools] = await Promise.all([client.models(), client.agents(), client.tools()]);
  catalog.set({ isLoaded: true, models, agents, tools });
}

/**
 * What the controls show, and so what a request says. A choice that the agent has locked is dropped. One that the
 * server does not list is not: it may only be slow to, and will otherwise refuse it by name.
 */
export function resolve({ isLoaded, models, agents, tools }: Catalog, { usual, here, stored }: Layers) {
  const chosen = { ...usual, ...here };
  // A caller who is offered no model can only talk to agents.
  const agentName = chosen.agent || stored.agent || (models.length === 0 ? agents[0]?.name : undefined);
  const agent = agents.find(({ name }) => name === agentName);
  const isLocked = (field: string) => agent?.locked.includes(field) ?? false;
  const fallback = <Field extends 'model' | 'thinking' | 'step_mode'>(field: Field) =>
    (isLocked(field) ? undefined : stored[field]) ?? agent?.[field];
  const limits = [agent?.tools, isLocked('tools') ? undefined : stored.tools];
  const isAllowed = (name: string) => limits.every((limit) => limit?.some((each) => matches(each, name)) ?? true);
  const offered = tools.filter(({ name }) => isAllowed(name));
  const toolsOff = isLocked('tools') ? [] : chosen.toolsOff.filter(isAllowed);
  return {
    isLoaded,
    chosen,
    agentName,
    agent,
    needsAgent: models.length === 0 || stored.agent !== undefined,
    variables: agent?.variables ?? [],
    isLocked,
    offered,
    toolsOff,
    enabled: offered.filter(({ name }) => !toolsOff.includes(name)),
    usualModel: fallback('model') ?? models.find((model) => model.default)?.id,
    model: (!isLocked('model') && chosen.model) || undefined,
    usualThinking: fallback('thinking'),
    thinking: isLocked('thinking') ? undefined : chosen.thinking,
    usualStepMode: fallback('step_mode') ?? false,
    stepMode: isLocked('step_mode') ? undefined : chosen.stepMode,
  };
}

export function requestSettings(): ChatRequest {
  const now = resolve(catalog.value, choices.value);
  const { chosen, variables, isLocked, toolsOff } = now;
  return {
    agent: now.agentName,
    model: now.model ?? (now.usualModel || isLocked('model') ? undefined : catalog.value.models[0]?.id),
    // Also for a tool that is not listed now: its server may be back by the time that the run starts.
    tools: toolsOff.length > 0 ? patternsFor(now.enabled, toolsOff) : undefined,
    context: variables.length > 0 ? contextOf(variables, chosen.variables) : undefined,
    thinking: now.thinking,
    step_mode: now.stepMode,
  };
}

/** Throws unless the controls make a request. */
export function checkChoices(): void {
  const { variables, chosen } = resolve(catalog.value, choices.value);
  const missing = variables.filter((name) => !chosen.variables[name] && !hasValue(choices.value.stored.context, name));
  if (missing.length > 0)
    throw new Error(`This agent needs ${new Intl.ListFormat('en').format(missing)}. See the top of the page.`);
}

const hasValue = (context: unknown, name: string) =>
  name.split('.').reduce((holder, key) => Object(holder)[key], context) !== undefined;

/** A request cannot name thousands of tools. So among many, each is named by as much of its start as no tool that is off has. */
function patternsFor(enabled: ToolListing[], toolsOff: string[]): string[] {
  const names = enabled.map(({ name }) => name);
  if (names.length <= MAX_NAMED_TOOLS) return names;
  const startsOf = (name: string) => Array.from(name, (_, at) => [...name].slice(0, at + 1).join(''));
  const on = new Set(names);
  const others = catalog.value.tools.flatMap(({ name }) => (on.has(name) ? [] : name));
  const taken = new Set([...others, ...toolsOff].flatMap(startsOf));
  const patternFor = (name: string) => {
    const start = startsOf(name).find((each) => !taken.has(each));
    return start ? `${start}*` : name;
  };
  return [...new Set(names.map(patternFor))];
}

/** A list of tools may also hold client tools, which are no patterns. */
function matches(pattern: unknown, name: string): boolean {
  if (typeof pattern !== 'string') return false;
  const parts = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`).test(name);
}

/** `customer.name` becomes `{customer: {name}}`. */
function contextOf(names: string[], values: Variables): Record<string, unknown> {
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
