import { resultsIn } from './stream.js';
import { call } from './tools.js';
import { world } from './world.js';

/** A server with one built-in. `use(args)` has the model call it, and gives the result's step. */
export async function withTool(name, env = {}) {
  const turns = [];
  const { api, model } = await world(() => turns.shift() ?? { text: 'Done.' }, {
    env: { BUILTIN_TOOLS: name, ...env },
  });
  const start = (...calls) => {
    turns.push({ calls: calls.map((args) => call(name, args)) });
    return api.open();
  };
  const useAll = async (...calls) => resultsIn((await (await start(...calls)).end()).steps);
  return { api, model, start, useAll, use: async (args) => (await useAll(args))[0] };
}

/** Has the model make these calls, and gives their results in the same order. */
export async function runCalls(config, calls, request) {
  const { api, model } = await world([{ calls }, { text: 'Done.' }], config);
  const run = await api.chat(request);
  return { api, model, run, results: resultsIn(run.steps) };
}
