import type { Tool } from './tool.ts';

/** An agent that a run may give a task to. */
export interface Delegate {
  agent: string;
  description?: string;
}

/** What a call of it asks for, and what the call's policy adds. */
export interface Task {
  agent: string;
  text: string;
  hidden?: true;
  timeoutMs?: number;
}

export const delegateToolName = (agent: string): string => `agents.${agent}`;

const PARAMETERS = {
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

export function delegateTool({ agent, description }: Delegate): Tool {
  return {
    name: delegateToolName(agent),
    description: `Gives the agent ${agent} a task, and returns its answer. ${description ?? ''}`.trim(),
    parameters: PARAMETERS,
    policy: {},
    validate: ({ task }) =>
      typeof task === 'string' && /\S/.test(task)
        ? { valid: true, value: { task } }
        : { valid: false, problems: ['task must be a string that says what to do'] },
    execute() {
      throw new Error('A child run does the work of this tool.');
    },
  };
}
