import { parseTree } from 'jsonc-parser';
import { stringifyExact } from '../../support/exact-json.ts';
import { nestsTooDeep } from '../../support/json.ts';
import { objectWithin, withoutWrapping } from '../../support/json-wrapping.ts';

/** The usual start of a call of `use_tool`. What follows it, but for the last brace, is the real tool's arguments. */
const USUAL_START = /^\s*\{\s*"name"\s*:\s*"([^"\\]+)"\s*,\s*"arguments"\s*:\s*(?=\{)/;
const MAX_START_CHARS = 400;
/** A brace with no more than this after it may be the last. */
const MAX_END_CHARS = 200;

const NAME_KEYS = ['name', 'tool', 'tool_name'];
const ARGUMENT_KEYS = ['arguments', 'parameters', 'args'];

export interface CallTarget {
  /** Gives the step. */
  open(id: string, name: string): number;
  write(step: number, text: string): void;
}

export interface Wrapper {
  /** What `use_tool` is called in this run. */
  name: string;
  /** The tool's own name, for the one that is written inside. Nothing, where that tool cannot be called so. */
  toolMeantBy(written: string): string | undefined;
}

interface InnerCall {
  name: string;
  arguments: string;
}

interface WrittenCall {
  id: string;
  name: string;
  written: string;
  step?: number;
  /** Of a call that has been unwrapped: what is not yet passed on. */
  unsent?: string;
}

/**
 * Passes calls on in their order, with each call of `use_tool` turned into one of the tool that it names.
 * Such a call is held until that name is known, so that no step ever has another, and later calls wait behind it.
 */
export class CallUnwrapper {
  readonly #wrapper: Wrapper;
  readonly #target: CallTarget;
  readonly #calls: WrittenCall[] = [];
  #opened = 0;

  constructor(wrapper: Wrapper, target: CallTarget) {
    this.#wrapper = wrapper;
    this.#target = target;
  }

  /** Gives the call's number. */
  open(id: string, name: string): number {
    const number = this.#calls.push({ id, name, written: '' }) - 1;
    this.#openReady(false);
    return number;
  }

  write(number: number, delta: string): void {
    const call = this.#calls[number];
    if (!call) return;
    const mayHaveStarted = call.written.length < MAX_START_CHARS;
    call.written += delta;
    if (call.step !== undefined) this.#pass(call, call.step, delta);
    else if (mayHaveStarted && number === this.#opened) this.#openReady(false);
  }

  /** The calls so far are whole. */
  complete(): void {
    this.#openReady(true);
    for (const call of this.#calls) {
      const { step, unsent } = call;
      if (step === undefined || !unsent) continue;
      if (withoutWrapping(unsent) !== '}') this.#target.write(step, unsent);
      call.unsent = '';
    }
  }

  /** What the model wrote, for each step that shows something else. */
  unwrapped(): { step: number; name: string; arguments: string }[] {
    return this.#calls.flatMap(({ step, name, written, unsent }) =>
      step !== undefined && unsent !== undefined ? { step, name, arguments: written } : [],
    );
  }

  /** The text of the calls that are still held. */
  held(): string[] {
    return this.#calls.slice(this.#opened).map(({ written }) => written);
  }

  #openReady(areWhole: boolean): void {
    for (let call = this.#calls[this.#opened]; call && this.#open(call, areWhole); call = this.#calls[this.#opened])
      this.#opened++;
  }

  /** False if the call must still be held. */
  #open(call: WrittenCall, isWhole: boolean): boolean {
    const isWrapped = call.name === this.#wrapper.name;
    const inner = isWrapped ? (isWhole ? callWithin : callBegunIn)(call.written) : undefined;
    const name = inner && this.#wrapper.toolMeantBy(inner.name);
    if (isWrapped && !name && !isWhole) return false;
    call.step = this.#target.open(call.id, name || call.name);
    if (!name) this.#target.write(call.step, call.written);
    else {
      call.unsent = '';
      if (isWhole) this.#target.write(call.step, inner.arguments);
      else this.#pass(call, call.step, inner.arguments);
    }
    return true;
  }

  /** Of an unwrapped call, it keeps back what may be the wrapper's closing brace. */
  #pass(call: WrittenCall, step: number, delta: string): void {
    const text = (call.unsent ?? '') + delta;
    const brace = call.unsent === undefined ? -1 : text.lastIndexOf('}');
    const end = brace >= 0 && text.length - brace <= MAX_END_CHARS ? brace : text.length;
    if (call.unsent !== undefined) call.unsent = text.slice(end);
    this.#target.write(step, text.slice(0, end));
  }
}

/** Reads the start of a call of `use_tool`, if it has the usual form. */
function callBegunIn(written: string): InnerCall | undefined {
  const [start, name = ''] = USUAL_START.exec(written.slice(0, MAX_START_CHARS)) ?? [];
  return start ? { name, arguments: written.slice(start.length) } : undefined;
}

/** Reads a whole call of `use_tool`. Where its meaning is in doubt, the arguments are given in a form that cannot run. */
function callWithin(written: string): InnerCall | undefined {
  const outer = objectWithin(written)?.args;
  if (!outer) {
    // The name still says whose policy applies, as to whether callers may see the arguments.
    const name = nameInBroken(written);
    return name === undefined ? undefined : { name, arguments: written };
  }
  const nameKey = NAME_KEYS.find((key) => typeof outer[key] === 'string');
  if (!nameKey) return undefined;
  const { [nameKey]: name, ...rest } = outer;
  const key = ARGUMENT_KEYS.find((known) => Object.hasOwn(rest, known));
  const { [key ?? '']: given, ...beside } = rest;
  const json = typeof given === 'string' ? (objectWithin(given)?.json ?? given) : stringifyExact(given ?? {});
  const hasOthers = Object.keys(beside).length > 0;
  // Models also put the arguments next to the name.
  if (key !== 'arguments' && (hasOthers || !/^\s*\{/.test(json)))
    return { name: String(name), arguments: stringifyExact(rest) };
  return { name: String(name), arguments: hasOthers ? `${json},${stringifyExact(beside).slice(1, -1)}` : json };
}

function nameInBroken(written: string): string | undefined {
  const members = nestsTooDeep(written) ? [] : (parseTree(withoutWrapping(written))?.children ?? []);
  const name: unknown = members.find(({ children }) => children?.[0]?.value === 'name')?.children?.[1]?.value;
  return typeof name === 'string' ? name : undefined;
}
