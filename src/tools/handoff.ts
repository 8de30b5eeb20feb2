import type { Tool } from './tool.ts';

/** An agent that a run may go on as. It is part of the stored format. */
export interface Handoff {
  agent: string;
  description?: string;
}

export const handoffToolName = (agent: string): string => `handoff.${agent}`;

export function handoffTool({ agent, description }: Handoff): Tool {
  const purpose = `Hands this conversation to the agent "${agent}", who reads all of it and answers in your place.`;
  return {
    name: handoffToolName(agent),
    description: description ? `${purpose} About that agent: ${description}` : purpose,
    parameters: { type: 'object', properties: {} },
    policy: {},
    validate: () => ({ valid: true, value: {} }),
    execute() {
      throw new Error('Only the loop can hand a run off.');
    },
  };
}
