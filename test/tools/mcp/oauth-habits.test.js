// What real authorisation servers do, played by one on loopback. A vendor's address is only ever read, never fetched.
import { describe, expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { answering, METADATA } from '../../helpers/mcp/oauth.js';
import { calling, signIn, signInWorld, use } from '../../helpers/mcp/sign-in-world.js';

const isConnected = async (api) => (await api.get('/connections')).data[0].connected;
const queryOf = async (api) => Object.fromEntries(new URL((await api.post('/connections/crm')).body.url).searchParams);

describe('a refresh', () => {
  async function refused(status, body) {
    const { ann, auth } = await signInWorld({ oauth: { clientId: 'ours', clientSecret: 'our-secret' } });
    await signIn(ann);
    await use(ann);
    auth.accessTokens.clear();
    auth.routes['/token'] = answering(status, JSON.stringify(body));
    return [(await ann.chat(calling('crm__whoami'))).pending?.[0].kind, await isConnected(ann)];
  }

  test.each([
    ['Metabase', 400, { error: 'invalid_request' }],
    ['Slack', 200, { ok: false, error: 'invalid_refresh_token' }],
    ['GitHub', 200, { error: 'bad_refresh_token' }],
    ['Entra', 400, { error: 'interaction_required' }],
    [
      'a server that blames the client',
      403,
      { error: 'unauthorized_client', error_description: 'refresh_token is invalid' },
    ],
    ['a server with errors of its own', 401, { detail: 'Invalid refresh token' }],
  ])('that is refused in the words of %s leads to a sign-in', async (_, status, body) => {
    expect(await refused(status, body)).toEqual(['sign_in', false]);
  });

  test.each([
    [401, { error: 'invalid_client' }],
    [200, { error: 'incorrect_client_credentials' }],
    [200, { ok: false, error: 'ratelimited' }],
    [400, { error: 'temporarily_unavailable' }],
    [429, { error: 'too_many', error_description: 'Each refresh token may be used once a minute' }],
    [403, 'A firewall says no'],
  ])('that is answered with %i %j signs nobody out', async (status, body) => {
    expect(await refused(status, body)).toEqual([undefined, true]);
  });

  test('keeps a refresh token that comes back as it was', async () => {
    const { ann, auth } = await signInWorld();
    auth.reply = { refresh_token: 'the-same-each-time', error: null };
    await signIn(ann);
    for (const _ of [1, 2]) {
      auth.accessTokens.clear();
      auth.refreshTokens.set('the-same-each-time', { user: 'ann', scope: 'read' });
      expect(await use(ann, 'crm__whoami')).toEqual(['whoami as ann']);
    }
  });
});

test.each([
  { refresh_token: null, scope: null, id_token: null, expires_in: null },
  { scope: ['read'], expires_in: '3600' },
  { token_type: undefined },
])('a token that comes with %o is taken', async (reply) => {
  const { ann, auth } = await signInWorld();
  auth.metadata = { scopes_supported: null, service_documentation: null };
  auth.reply = reply;
  expect((await signIn(ann)).body).toEqual({ name: 'crm', connected: true, scope: 'read' });
});

test('a token that has expired, with none to refresh it, is not sent: many servers answer that with a 500', async () => {
  const clock = testClock();
  const { ann, auth, mcp } = await signInWorld();
  auth.reply = { refresh_token: undefined };
  await signIn(ann);
  clock.set(61 * MINUTE);
  expect(await isConnected(ann)).toBe(false);
  expect([(await ann.chat(calling('crm__whoami'))).pending?.[0].kind, mcp.calls]).toEqual(['sign_in', []]);
});

test('whoever tries again gets a new client, in case the server has forgotten ours, or the old one if it gives none', async () => {
  const { ann, bob, auth } = await signInWorld();
  const clientOf = async (api) => (await queryOf(api)).client_id;
  const [first, second] = [await clientOf(ann), await clientOf(ann)];
  expect([second === first, await clientOf(bob)]).toEqual([false, second]);
  auth.routes['/register'] = answering(429);
  expect(await clientOf(ann)).toBe(second);
});

test.each([
  ['that registers itself', {}],
  ['of the config', { clientId: 'ours', clientSecret: 'our-secret', tokenEndpointAuthMethod: 'client_secret_post' }],
])("a client %s names itself in the form, where Python's SDK looks for it", async (_, oauth) => {
  const { ann, auth } = await signInWorld({ oauth });
  auth.metadata = { token_endpoint_auth_methods_supported: ['client_secret_post', 'client_secret_basic'] };
  await signIn(ann);
  await ann.request('DELETE', '/connections/crm');
  const client = { params: { client_id: expect.any(String), client_secret: expect.stringContaining('secret') } };
  expect([...auth.sent('/token'), ...auth.sent('/revoke')]).toMatchObject([client, client]);
});

test('Google is asked for a refresh token', async () => {
  const { ann, auth } = await signInWorld();
  expect(await queryOf(ann)).not.toHaveProperty('access_type');
  auth.metadata = { authorization_endpoint: 'https://accounts.google.com/o/oauth2/v2/auth' };
  expect(await queryOf(ann)).toMatchObject({ access_type: 'offline', prompt: 'consent' });
});

test('Entra is used under the tenant in the config, with no forced consent, and is told the scope at a refresh', async () => {
  const { ann, auth, mcp } = await signInWorld({ oauth: ({ url }) => ({ issuer: url, resource: false }) });
  Object.assign(mcp, { issuer: `${auth.url}/organizations/v2.0`, resource: 'api://crm' });
  auth.metadata = { issuer: 'https://login.microsoftonline.com/{tenantid}/v2.0', scopes_supported: ['offline_access'] };
  const { scope, prompt, resource } = await queryOf(ann);
  expect([scope, prompt, resource]).toEqual(['read offline_access', undefined, undefined]);
  await signIn(ann);
  auth.accessTokens.clear();
  expect(await use(ann, 'crm__whoami')).toEqual(['whoami as ann']);
  expect(auth.sent('/token').at(-1).params).toMatchObject({ grant_type: 'refresh_token', scope });
});

test.each([
  ['issuer', ({ auth }) => (auth.metadata = { issuer: 'https://another.example' })],
  ['resource', ({ mcp }) => (mcp.resource = 'api://crm')],
])('a mismatch of the %s names the key that settles it', async (key, spoil) => {
  const world = await signInWorld();
  spoil(world);
  expect((await world.ann.post('/connections/crm')).body.error.message).toContain(`set oauth.${key} to`);
});

test("a resource that differs from the entry's url by a slash is the same", async () => {
  const { ann, mcp } = await signInWorld();
  mcp.resource = `${mcp.url}/`;
  expect((await queryOf(ann)).resource).toBe(mcp.resource);
});

test("the config's resource and params are sent, and displace nothing of the flow", async () => {
  const oauth = { resource: 'api://crm', params: { audience: 'https://crm.example', state: 'fixed' } };
  const expected = { resource: 'api://crm', audience: 'https://crm.example' };
  const { ann } = await signInWorld({ oauth });
  expect(await queryOf(ann)).toMatchObject({ ...expected, state: expect.not.stringMatching('fixed') });
  const { auth } = await signInWorld({
    oauth: { ...oauth, grant: 'client_credentials', clientId: 'ours', clientSecret: 'our-secret' },
  });
  expect(auth.sent('/token')[0].params).toMatchObject(expected);
});

test('a server that has only OpenID metadata is told of a sign-out too', async () => {
  const { ann, auth } = await signInWorld();
  auth.routes['/.well-known/openid-configuration'] = auth.routes[METADATA];
  delete auth.routes[METADATA];
  auth.metadata = { jwks_uri: auth.url, subject_types_supported: [], id_token_signing_alg_values_supported: [] };
  expect((await signIn(ann)).body.connected).toBe(true);
  await ann.request('DELETE', '/connections/crm');
  expect(auth.refreshTokens.size).toBe(0);
});
