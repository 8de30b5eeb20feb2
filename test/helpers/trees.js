import { call } from './tools.js';

export const delegating = (agent, task = `Task for ${agent}`, id = undefined) => call(`agents__${agent}`, { task }, id);

/** Agents whose prompts are their names, so that `byAgent` can tell who asks. */
export const named = (agents) =>
  Object.fromEntries(Object.entries(agents).map(([name, agent]) => [name, { system: name, tools: [], ...agent }]));

/** A script with a list of turns for each agent. A turn may be a function of the task. Past them, the agent sums up. */
export const byAgent =
  (turns) =>
  ({ body: { messages } }) => {
    const [agent] = messages[0].content.split('\n');
    const asked = messages.findLastIndex(({ role }) => role === 'user');
    const turn = turns[agent]?.[messages.slice(asked).filter(({ role }) => role === 'assistant').length];
    const results = messages.slice(asked).flatMap(({ role, content }) => (role === 'tool' ? content : []));
    return (
      (typeof turn === 'function' ? turn(messages[asked].content) : turn) ?? { text: `${agent}(${results.join()})` }
    );
  };

export const childrenOf = async (api, id) => (await api.get(`/runs?parent_run_id=${id}&limit=100`)).data.reverse();

/** The listings of all the runs below this one. */
export async function descendantsOf(api, id) {
  const all = [];
  for (const child of await childrenOf(api, id)) all.push(child, ...(await descendantsOf(api, child.id)));
  return all;
}
