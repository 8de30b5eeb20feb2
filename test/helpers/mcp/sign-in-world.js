import { resultsIn } from '../stream.js';
import { call } from '../tools.js';
import { scriptedModel, serve } from '../world.js';
import { authServer, browse, finish, protectedServer, SIGN_IN_ENV } from './oauth.js';

export const keyOf = (owner) => `${owner}-${'k'.repeat(28)}`;
export const as = (api, owner) => api.with({ authorization: `Bearer ${keyOf(owner)}` });

export const API_KEYS = `ann:${keyOf('ann')},bob:${keyOf('bob')}`;

/** A model that makes the calls which the user's message lists, one each turn. */
export function obedientModel({ body: { messages } }) {
  const asked = messages.findLastIndex(({ role }) => role === 'user');
  const next = JSON.parse(messages[asked].content)[messages.slice(asked).filter(({ role }) => role === 'tool').length];
  return next ? { calls: [call(...[next].flat())] } : { text: 'Done.' };
}

/** The request for such calls. Each is a name, or a name and its arguments. */
export const calling = (...calls) => ({ message: JSON.stringify(calls) });

export const outcomesOf = ({ steps }) => resultsIn(steps).map(({ content }) => content);

export const use = async (api, ...calls) => outcomesOf(await api.chat(calling(...calls)));

export const endOf = async (api, { run_id }) => (await api.follow(run_id)).end();

export async function signIn(api, user = 'ann') {
  const { url } = (await api.post('/connections/crm')).body;
  return finish(api, await browse(api, url, user));
}

/** A server whose owners Ann and Bob sign in to the MCP server `crm`. `node` starts another like it. */
export async function signInWorld({ env, oauth = {}, server, ...config } = {}) {
  const auth = await authServer();
  const [mcp, model] = [await protectedServer(auth, server), await scriptedModel(obedientModel)];
  async function node(changes) {
    const api = await serve(model, {
      env: { ...SIGN_IN_ENV, API_KEYS, BUILTIN_TOOLS: '', ...env, ...changes },
      mcpServers: { crm: { url: mcp.url, oauth: typeof oauth === 'function' ? oauth(auth) : oauth } },
      ...config,
    });
    return { api, ann: as(api, 'ann'), bob: as(api, 'bob') };
  }
  const offered = (n = -1) => (model.requests.at(n).body.tools ?? []).map((tool) => tool.function.name);
  return { auth, mcp, model, node, offered, ...(await node()) };
}
