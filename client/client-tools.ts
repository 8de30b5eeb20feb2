import type { Ending, Step } from '../src/protocol/events.ts';

/** By name. `args` has passed the schema that the request declared, so a function may give it any type. */
export type ClientTools = Record<string, (args: never) => unknown>;

interface CallAnswer {
  step_id: string;
  result: unknown;
  success: boolean;
}

export type ToolAnswers = Map<string, Promise<CallAnswer>>;

/** Answers, side by side, the pending calls for which there is a function. One that is in `known` is not run again. */
export function runClientTools(
  ending: Ending,
  steps: Step[],
  tools: ClientTools,
  known: ToolAnswers,
): Promise<CallAnswer[]> {
  const pending = (ending.event === 'done' && ending.data.pending) || [];
  const answers = pending.flatMap(({ step_id, kind }) => {
    const call = steps.find(({ id }) => id === step_id);
    if (kind !== 'client_tool' || call?.type !== 'tool_call' || !Object.hasOwn(tools, call.name)) return [];
    const answer =
      known.get(step_id) ?? answerOf(step_id, () => tools[call.name]?.(JSON.parse(call.arguments) as never));
    known.set(step_id, answer);
    return answer;
  });
  return Promise.all(answers);
}

async function answerOf(step_id: string, work: () => unknown): Promise<CallAnswer> {
  try {
    return { step_id, result: JSON.parse(JSON.stringify(await work()) ?? 'null'), success: true };
  } catch (error) {
    return { step_id, result: error instanceof Error ? error.message : String(error), success: false };
  }
}
