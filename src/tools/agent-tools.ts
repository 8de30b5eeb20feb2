import type { Tool } from './tool.ts';

// The tools by which one agent reaches another. The loop does their work, so none of them is ever executed.

/** It is part of the stored format. */
export interface Target {
  agent: string;
  description?: string;
}

/** The agents that a run can reach. Their tools are among the run's. */
export interface Targets {
  /** Those that it may go on as. */
  handoffs?: Target[];
  /** Those that it may start as children. */
  delegates?: Target[];
}

/** What a call of a delegate asks for, and what the call's policy adds. */
export interface Task {
  agent: string;
  text: string;
  hidden?: true;
  timeoutMs?: number;
}

export const WAYS = ['handoffs', 'delegates'] as const;
export type Way = (typeof WAYS)[number];

const PREFIXES: Record<Way, string> = { handoffs: 'handoff.', delegates: 'agents.' };

const TASK_PARAMETERS = {
  type: 'object',
  properties: {
    task: {
      type: 'string',
      description: 'What to do, with all the facts that it needs. It sees nothing else of this chat.',
    },
  },
  required: ['task'],
  additionalProperties: false,
};

const FORMS: Record<Way, (agent: string) => Pick<Tool, 'description' | 'parameters' | 'validate'>> = {
  handoffs: (agent) => ({
    description: `Hands this conversation to the agent "${agent}", who reads all of it and answers in your place.`,
    parameters: { type: 'object', properties: {} },
    validate: () => ({ valid: true, value: {} }),
  }),
  delegates: (agent) => ({
    description: `Gives the agent "${agent}" a task, and returns its answer.`,
    parameters: TASK_PARAMETERS,
    validate: ({ task }) =>
      typeof task === 'string' && /\S/.test(task)
        ? { valid: true, value: { task } }
        : { valid: false, problems: ['task must be a string that says what to do'] },
  }),
};

export const agentToolName = (way: Way, agent: string): string => PREFIXES[way] + agent;

export const isAgentToolName = (name: string): boolean => WAYS.some((way) => name.startsWith(PREFIXES[way]));

export const agentToolNames = (targets: Targets): string[] =>
  WAYS.flatMap((way) => targets[way]?.map(({ agent }) => agentToolName(way, agent)) ?? []);

/** The agent that a call of this name reaches in this way, if any. */
export const targetOf = (targets: Targets, way: Way, name: string): Target | undefined =>
  targets[way]?.find(({ agent }) => agentToolName(way, agent) === name);

export function agentToolOf(targets: Targets, name: string): Tool | undefined {
  for (const way of WAYS) {
    const target = targetOf(targets, way, name);
    if (target) return agentTool(way, target);
  }
  return undefined;
}

export function agentTool(way: Way, { agent, description }: Target): Tool {
  const form = FORMS[way](agent);
  return {
    ...form,
    name: agentToolName(way, agent),
    description: description ? `${form.description} About that agent: ${description}` : form.description,
    policy: {},
    execute() {
      throw new Error('Only the loop can reach another agent.');
    },
  };
}
