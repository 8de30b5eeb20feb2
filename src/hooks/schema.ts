import { z } from 'zod';
import type { Hooks } from './hooks.ts';
import { INTERVENTIONS } from './interventions.ts';
import { OBSERVATIONS } from './observations.ts';

/** Every hook. One that has no row fails to compile. */
const HOOKS: Record<keyof Hooks, unknown> = { ...OBSERVATIONS, ...INTERVENTIONS };

const hook = z.custom((value) => typeof value === 'function', 'expected a function').optional();

/** The `hooks` of the config, or of an agent. */
export const hooksSchema: z.ZodType<Hooks, Hooks> = z.strictObject(
  Object.fromEntries(Object.keys(HOOKS).map((name) => [name, hook])),
);
