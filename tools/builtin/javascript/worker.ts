// Runs one script. No handle is disposed of, because the whole engine goes with the thread.
import { parentPort, workerData } from 'node:worker_threads';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';
import { messageOf } from '../../../src/support/errors.ts';
import { head } from '../../../src/support/text.ts';
import { FixedMemory } from './memory.ts';
import { PRELUDE } from './prelude.ts';
import { type Outcome, type Script, tooSlow } from './script.ts';

/** For the console, and again for the last value: together they fit what a model reads of one result. */
const MAX_OUTPUT_CHARS = 24_000;
const STACK_BYTES = 1024 * 1024;
/** QuickJS's JS_EVAL_FLAG_ASYNC: allows top-level await, and makes the result a promise of `{ value }`. */
const EVAL_ASYNC = 1 << 7;

const { code, timeoutMs, memoryMb }: Script = workerData;

const memory = new FixedMemory(memoryMb);
// The package's types describe its CommonJS build, whose default export lies one level deeper.
const variant = (await import('@jitl/quickjs-wasmfile-release-sync')).default as unknown as QuickJSSyncVariant;
const engine = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory: memory }));
const vm = engine.newContext();
vm.runtime.setMaxStackSize(STACK_BYTES);

let output = '';
const write = vm.newFunction('write', (line) => {
  if (output.length <= MAX_OUTPUT_CHARS) output += `${vm.getString(line)}\n`;
});
const prelude = vm.evalCode(PRELUDE, 'console').unwrap();
const show = vm.callFunction(prelude, vm.undefined, write, vm.newNumber(MAX_OUTPUT_CHARS + 1)).unwrap();

const deadline = performance.now() + timeoutMs;
const isLate = () => performance.now() > deadline;
vm.runtime.setInterruptHandler(isLate);

function limited(text: string): string {
  return text.length > MAX_OUTPUT_CHARS
    ? `${head(text, MAX_OUTPUT_CHARS)}\n[Cut at ${MAX_OUTPUT_CHARS} characters.]`
    : text;
}

const textOf = (value: QuickJSHandle) => vm.getString(vm.callFunction(show, vm.undefined, value).unwrap());

/** Nothing outside can settle a promise, so one that is pending when the jobs have run stays so. */
function awaited(value: QuickJSHandle): QuickJSHandle {
  while (vm.runtime.hasPendingJob() && !isLate()) vm.runtime.executePendingJobs(100);
  if (isLate()) throw new Error(tooSlow(timeoutMs));
  const state = vm.getPromiseState(value);
  if (state.type === 'pending') throw new Error('The code waits for a promise that never settles.');
  if (state.type === 'rejected') throw new Error(textOf(state.error));
  return state.value;
}

function evaluate(source: string): QuickJSHandle {
  const result = vm.evalCode(source, 'code.js', EVAL_ASYNC);
  if (!result.error) return awaited(vm.getProp(awaited(result.value), 'value'));
  const error = textOf(result.error);
  // Models often write a function's body.
  if (error.startsWith('SyntaxError: return not in a function')) return evaluate(`(async () => {${source}\n})()`);
  throw new Error(error);
}

function explain(error: unknown): string {
  if (isLate()) return tooSlow(timeoutMs);
  if (memory.ranOut) return `The code ran out of memory: it may use ${memoryMb} MB.`;
  return messageOf(error);
}

function run(): Outcome {
  const afterOutput = (last: string) => [output.slice(0, -1), last].filter(Boolean).map(limited).join('\n');
  try {
    const value = evaluate(code);
    return { text: afterOutput(vm.typeof(value) === 'undefined' ? '' : textOf(value)), failed: false };
  } catch (error) {
    return { text: afterOutput(explain(error)), failed: true };
  }
}

parentPort?.postMessage(run());
