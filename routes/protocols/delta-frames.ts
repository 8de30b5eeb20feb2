import { newId } from '../../src/support/ids.ts';

/** Stands for a delta's text. No request can guess it. */
const SLOT = newId();

/** Spells the next delta of one step. */
export type DeltaFrame = (delta: string) => string;

/**
 * The token path. After its first, the deltas of a step differ only in their text. So `eventsOf` is asked once, and
 * each delta then costs one `JSON.stringify` of a string.
 */
export function deltaFrameOf(eventsOf: (delta: string) => object[]): DeltaFrame {
  const frames = eventsOf(SLOT).map((data) => `data: ${JSON.stringify(data)}\n\n`);
  const [head, tail] = frames.join('').split(JSON.stringify(SLOT));
  if (tail === undefined) throw new Error('The events of a delta must have its text as a value of its own.');
  return (delta) => `${head}${JSON.stringify(delta)}${tail}`;
}
