import { expect, test } from 'vitest';
import { authServer, browse, finish, protectedServer, SIGN_IN_ENV } from '../helpers/mcp/oauth.js';
import { calling, endOf, obedientModel, outcomesOf, use } from '../helpers/mcp/sign-in-world.js';
import { command, installation } from '../helpers/process.js';
import { scriptedModel } from '../helpers/world.js';

async function installed(oauth) {
  const auth = await authServer();
  const { url } = await protectedServer(auth);
  const config = `mcpServers: ${JSON.stringify({ crm: { url, oauth } })}, toolPolicy: { 'crm.write': { approval: true } }`;
  const env = { ...SIGN_IN_ENV, LOG_LEVEL: 'trace' };
  return { auth, ...installation(await scriptedModel(obedientModel), { config, env }) };
}

test('a sign-in that began before a kill -9 ends after it, and no secret is logged', async () => {
  const { auth, start } = await installed({});
  const first = await start();
  const paused = await first.chat(calling('crm__echo'));
  const back = await browse(first, paused.pending[0].url);
  await first.process.kill();

  const second = await start();
  await finish(second, back);
  expect(outcomesOf(await endOf(second, paused))).toEqual(['You sent Bearer [redacted]']);
  auth.accessTokens.clear();
  auth.routes['/token'] = ({ params }, response) =>
    response.writeHead(400).end(JSON.stringify({ error: 'server_error', error_description: params.refresh_token }));
  expect(await use(second, 'crm__echo')).toEqual([expect.stringContaining('server_error ([redacted])')]);
  await second.process.kill('SIGTERM');

  const log = first.process.output + second.process.output;
  expect(log).toContain('MCP authorisation failed');
  expect([...auth.secrets, ...new URL(back).searchParams.values()].filter((secret) => log.includes(secret))).toEqual(
    [],
  );
});

test.each([
  [{}, SIGN_IN_ENV, 0, /ok +crm: its tools come when a user signs in/],
  [{}, {}, 1, /FAILED +crm: HTTP 401.*it needs PUBLIC_URL/],
  [undefined, SIGN_IN_ENV, 1, /FAILED +crm: HTTP 401.*"oauth": \{\}/],
])('check says whether the oauth %j will do', async (oauth, env, code, words) => {
  const { path } = await installed(oauth);
  expect(await command(path, ['check'], env)).toEqual([code, expect.stringMatching(words)]);
});
