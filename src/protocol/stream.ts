import { quote } from '../support/text.ts';
import type { Step } from './events.ts';
import { Refusal } from './refusal.ts';

// The ids of steps and events, and the text that a step streams.

export const stepId = (index: number): string => `step-${index}`;

export const stepIndexOf = (id: string): number => Number(id.slice('step-'.length));

/** The text that a step streams: a call's arguments, or any other step's content. */
export const streamedText = (step: Step): string => (step.type === 'tool_call' ? step.arguments : step.content);

export function withStreamedText(step: Step, text: string): Step {
  return step.type === 'tool_call' ? { ...step, arguments: text } : { ...step, content: text };
}

export const eventId = (runId: string, position: number): string => `${runId}:${position}`;

/** `expectedRun` is the run that the request is about, where it names one. */
export function parseEventId(id: string, expectedRun?: string): { runId: string; position: number } {
  const [, runId, position] = /^(\w+):(\d{1,9})$/.exec(id) ?? [];
  if (!runId) throw new Refusal('invalid_request', `Last-Event-ID ${quote(id)} is not an id that this server sent.`);
  if (expectedRun && runId !== expectedRun)
    throw new Refusal('invalid_request', 'Last-Event-ID belongs to another run.');
  return { runId, position: Number(position) };
}
