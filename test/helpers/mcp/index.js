import { fileURLToPath } from 'node:url';
import { resultsIn, until } from '../stream.js';
import { call } from '../tools.js';
import { world } from '../world.js';

export const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
export const realServer = (name) => pathOf(`../../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

export const node = (...args) => ({ command: process.execPath, args });
export const ownServer = (env) => ({ ...node(pathOf('stdio-server.js')), env });

/** A server whose model calls whatever the test asks for. */
export async function mcpWorld(mcpServers, options) {
  const { api, model } = await world([{ text: 'ok' }], { mcpServers, ...options });
  const names = async () =>
    Object.values(await api.get('/tools'))
      .find(Array.isArray)
      .map(({ name }) => name);
  const open = (name, args) => {
    const first = model.requests.length;
    // Only this tool is offered, and the model knows it by an alias.
    model.script = ({ body }) =>
      model.requests.length > first + 1 || !body.tools?.length
        ? { text: 'ok' }
        : { calls: [call((body.tools[0].function ?? body.tools[0]).name, args)] };
    return api.open({ tools: [name] });
  };
  const use = async (name, args) => resultsIn((await (await open(name, args)).end()).steps)[0];
  const untilListed = async (name) => {
    await until(async () => (await names()).includes(name));
  };
  return { api, model, names, open, use, untilListed };
}
