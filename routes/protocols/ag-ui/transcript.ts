import type { Step } from '../../../src/protocol/events.ts';
import type { AgUiMessage } from './messages.ts';

type AssistantMessage = Extract<AgUiMessage, { role: 'assistant' }>;
type ToolCall = NonNullable<AssistantMessage['toolCalls']>[number];

/** The messages that the client has. AG-UI can change or take back one only with a snapshot of them all. */
export class Transcript {
  readonly #messages: AgUiMessage[];

  constructor(posted: AgUiMessage[]) {
    this.#messages = [...posted];
  }

  snapshot(...more: AgUiMessage[]): object {
    return { type: 'MESSAGES_SNAPSHOT', messages: [...this.#messages, ...more] };
  }

  /** Adds a step that has been sent whole to the message that has this id. */
  add(id: string, step: Step, callId: string): void {
    if (step.type === 'thinking') this.#messages.push({ id, role: 'reasoning', content: step.content });
    if (step.type === 'text') this.#answer(id).content = (this.#answer(id).content ?? '') + step.content;
    if (step.type !== 'tool_call') return;
    const answer = this.#answer(id);
    const call = { id: callId, type: 'function', function: { name: step.name, arguments: step.arguments } };
    answer.toolCalls = [...(answer.toolCalls ?? []), call];
  }

  /** Returns the id of the result's message: `id`, unless the client has put one in its place. */
  addResult(id: string, toolCallId: string, content: string): unknown {
    const standIn = this.#messages.findLast((each) => each.role === 'tool' && each.toolCallId === toolCallId);
    if (standIn) standIn.content = content;
    else this.#messages.push({ id, role: 'tool', toolCallId, content });
    return standIn?.id ?? id;
  }

  /** Returns whether that has changed the call. */
  setArguments(callId: string, json: string): boolean {
    const call = this.#call(callId)?.function;
    if (!call || call.arguments === json) return false;
    call.arguments = json;
    return true;
  }

  /** Where the next message will stand. */
  get end(): number {
    return this.#messages.length;
  }

  /** Takes out the messages from this place on, and returns them. */
  cut(from: number): AgUiMessage[] {
    return this.#messages.splice(from);
  }

  #answer(id: string): AssistantMessage {
    const known = this.#messages.findLast((each) => each.id === id);
    if (known?.role === 'assistant') return known;
    const answer: AssistantMessage = { id, role: 'assistant' };
    this.#messages.push(answer);
    return answer;
  }

  #call(id: string): ToolCall | undefined {
    const calls = this.#messages.flatMap((each) => (each.role === 'assistant' ? (each.toolCalls ?? []) : []));
    return calls.findLast((call) => call.id === id);
  }
}
