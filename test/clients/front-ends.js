import { expect, onTestFinished, vi } from 'vitest';
import { call, never } from '../helpers/tools.js';

// What every front end is taken through. `locate` and `zoom` are its own tools.

/** Five model calls of 15 tokens each, and three pauses. */
export const toolLoop = (secondTool = 'locate') => [
  { thinking: 'Hm', text: 'First.', calls: [call('look', { label: 'a' }), call('locate')] },
  { calls: [call('gated', { label: 'b' })] },
  { calls: [call('charge', { label: 'c' })] },
  { text: 'Again.', calls: [call(secondTool)] },
  { text: 'Done.' },
];

/** An answer that breaks off, and the one that is given in its place. */
export const BROKEN = [
  { text: 'First.', calls: [call('look', { label: 'a' })] },
  { thinking: 'Wrong', text: 'Hal', gapMs: 20, end: 'reset' },
  { thinking: 'Right', text: 'Whole.' },
];

/** A model that charges twice, and again whenever a history lacks one of the charges. It hangs once, between the two. */
export function twoCharges() {
  let hasHung = false;
  return ({ text }) => {
    if (!text.includes('did first')) return { calls: [call('charge', { label: 'first' })] };
    if (text.includes('did second')) return { text: 'Done.' };
    if (hasHung) return { calls: [call('charge', { label: 'second' })] };
    hasHung = true;
    return { text: 'Half', hold: never() };
  };
}

export const lastRun = async ({ api }) => (await api.get('/runs')).data[0];

export const untilEnded = (server) => expect.poll(async () => (await lastRun(server)).status).toBe('done');

/** Kills the server once the client shows `twoCharges` hanging, and lets the next one finish the run unseen. */
export async function crash(server, shownText) {
  await expect.poll(shownText).toContain('Half');
  await server.restart();
  await untilEnded(server);
}

/** The clients print a broken stream as well as reporting it. */
export function silenceErrors() {
  const spy = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
}

export const NOTES = { name: 'notes.txt', type: 'text/plain', text: 'quince, 4', data: btoa('quince, 4') };

export const toolNamesAt = ({ model }, n) => model.requests[n].body.tools.map((tool) => tool.function.name);
