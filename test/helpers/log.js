import { apply } from '../../src/log/fold.ts';
import { initialState } from '../../src/log/state.ts';

// Logs written by hand, for the tests of the pure core.

const SPEC = { model: 'a/m', tools: ['work'], toolChoice: 'auto', maxIterations: 10, onMaxIterations: 'error' };

export function start({ input = [{ role: 'user', content: 'Hello' }], ...spec } = {}) {
  return { type: 'run.started', format: 1, owner: 'ann', spec: { ...SPEC, ...spec }, input, at: 0 };
}

export function stateAfter(first, entries) {
  const state = initialState('RUN', first);
  for (const entry of entries) apply(state, { at: 0, ...entry });
  return state;
}

export const attempt = (open = [], prompt = 10) => ({
  model: 'a/m',
  tokens: { prompt, completion: 5 },
  durationMs: 1,
  open,
});

/** A whole answer in text, as the step with this index. */
export const says = (content, { step = 0, finish = 'stop' } = {}) => [
  { type: 'text.opened', kind: 'text' },
  { type: 'model.finished', attempt: attempt([{ step, content }]), finish },
];

/** A whole answer that is one call. */
export const calls = ({ step = 0, finish = 'stop' } = {}) => [
  { type: 'call.opened', id: `call_${step}`, name: 'work' },
  { type: 'model.finished', attempt: attempt([{ step, content: '{}' }]), finish },
];

export const finishes = (step = 0) => ({ type: 'call.finished', step, result: { content: 'ok' } });
export const waits = (step = 0) => ({
  type: 'call.waiting',
  step,
  wait: { kind: 'approval', expiresAt: 1 },
  arguments: '{}',
});
export const hears = (item) => ({ type: 'inbox.read', item });

/** An admission rule with no conditions. */
export const ALWAYS_START = { needs: {}, judge: () => ({ placement: { type: 'start' } }) };
