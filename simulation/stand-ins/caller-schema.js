// The real one works on another thread, which answers in its own time. The simulation's client tool needs no mending.

export * from '../../src/tools/caller-schema.ts';

export const declaredParameters = async (_name, schema) => schema;

export const passedOnParameters = declaredParameters;

export const checkIfPossible = async (_schema, value) => ({ valid: true, value });

export const checkAgainst = checkIfPossible;
