import { createHash, randomBytes } from 'node:crypto';
import { text as bodyOf } from 'node:stream/consumers';
import { listen } from '../web-server.js';
import { listing, reply, text } from './handler.js';

/** Nothing listens there. `browse` stands in for a proxy that serves the server under this address. */
export const PUBLIC_URL = 'https://chat.example/ai';

export const SIGN_IN_ENV = { PUBLIC_URL, ENCRYPTION_KEY: 'e'.repeat(32), WEB_FETCH_ALLOW: '127.0.0.1' };

/** Visits a sign-in's address as a user who agrees, and returns the address that the browser is sent back to. */
export async function browse(api, address, user = 'ann') {
  const response = await fetch(address.replace(PUBLIC_URL, api.url), { redirect: 'manual', headers: { cookie: user } });
  const next = response.headers.get('location');
  if (!next) throw new Error(`${response.status}: ${await response.text()}`);
  return new URL(next).searchParams.has('code_challenge') ? browse(api, next, user) : next;
}

export const finish = (api, url) => api.post('/oauth/callback', { url });

export const answering = (status, body, headers) => (_, response) => response.writeHead(status, headers).end(body);

export const METADATA = '/.well-known/oauth-authorization-server';

const random = (kind) => `${kind}-${randomBytes(12).toString('hex')}`;

const sendJson = (response, status, body) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

/**
 * An authorisation server that checks PKCE and takes each code and refresh token once. A browser's cookie is its user.
 * `routes` may be replaced, `metadata` and a token's `reply` added to, and `beforeToken` is waited for.
 */
export async function authServer() {
  const [codes, refreshTokens, accessTokens] = [new Map(), new Map(), new Map()];
  const issue = (grant, isRefreshed) => {
    const [access_token, refresh_token] = [random('access'), isRefreshed ? random('refresh') : undefined];
    accessTokens.set(access_token, grant);
    if (refresh_token) refreshTokens.set(refresh_token, grant);
    auth.secrets.push(access_token, ...(refresh_token ? [refresh_token] : []));
    return { access_token, refresh_token, token_type: 'bearer', expires_in: 3600, scope: grant.scope };
  };
  const take = (from, key) => {
    const grant = from.get(key);
    from.delete(key);
    return grant;
  };
  const grants = {
    authorization_code({ code, code_verifier }) {
      const grant = take(codes, code);
      auth.secrets.push(code_verifier);
      return grant?.challenge === createHash('sha256').update(code_verifier).digest('base64url') && grant;
    },
    refresh_token: ({ refresh_token }) => take(refreshTokens, refresh_token),
    'urn:ietf:params:oauth:grant-type:jwt-bearer': ({ assertion, scope }) => ({ user: assertion, scope }),
    client_credentials: ({ scope }) => ({ user: 'the server', scope }),
  };
  const routes = {
    [METADATA]: (_, response) =>
      sendJson(response, 200, {
        issuer: auth.url,
        authorization_endpoint: `${auth.url}/authorize`,
        token_endpoint: `${auth.url}/token`,
        registration_endpoint: `${auth.url}/register`,
        revocation_endpoint: `${auth.url}/revoke`,
        response_types_supported: ['code'],
        code_challenge_methods_supported: ['S256'],
        ...auth.metadata,
      }),
    '/register'({ body }, response) {
      const client_secret = random('secret');
      auth.secrets.push(client_secret);
      sendJson(response, 201, { ...JSON.parse(body), client_id: random('client'), client_secret });
    },
    '/authorize'({ params: { redirect_uri, state, scope, code_challenge }, headers }, response) {
      const code = random('code');
      codes.set(code, { user: headers.cookie ?? 'ann', scope, challenge: code_challenge });
      response.writeHead(302, { location: `${redirect_uri}?${new URLSearchParams({ code, state })}` }).end();
    },
    async '/token'({ params }, response) {
      const grant = grants[params.grant_type](params);
      await auth.beforeToken?.(params);
      if (grant)
        sendJson(response, 200, { ...issue(grant, params.grant_type !== 'client_credentials'), ...auth.reply });
      else sendJson(response, 400, { error: 'invalid_grant' });
    },
    '/revoke'({ params }, response) {
      refreshTokens.delete(params.token);
      response.end();
    },
  };
  const auth = await listen(async (request, response) => {
    const { pathname: path, search } = new URL(request.url, auth.url);
    const body = await bodyOf(request);
    const seen = {
      path,
      body,
      headers: request.headers,
      params: Object.fromEntries(new URLSearchParams(search || body)),
    };
    auth.requests.push(seen);
    return auth.routes[path] ? auth.routes[path](seen, response) : response.writeHead(404).end();
  });
  return Object.assign(auth, {
    routes,
    accessTokens,
    refreshTokens,
    requests: [],
    /** All that it has handed out or been trusted with. */
    secrets: [],
    sent: (path) => auth.requests.filter((request) => request.path === path),
    refreshes: () => auth.sent('/token').filter(({ params }) => params.grant_type === 'refresh_token').length,
  });
}

/**
 * An MCP server that takes its tokens. Each user has `whoami`, `echo`, a tool named after them, and `write`, which
 * needs that scope. With `listsToAll`, the list needs no token.
 */
export async function protectedServer(auth, { listsToAll = false, more = [] } = {}) {
  const calls = [];
  const server = await listen(async (request, response) => {
    const url = `${server.url}/mcp`;
    if (request.url === '/about' || (listsToAll && request.url.includes('.well-known')))
      return sendJson(response, 200, {
        resource: mcp.resource ?? url,
        authorization_servers: [mcp.issuer],
        scopes_supported: ['read'],
      });
    if (request.method !== 'POST') return response.writeHead(405).end();
    const message = JSON.parse(await bodyOf(request));
    const { authorization = '' } = request.headers;
    const grant = auth.accessTokens.get(authorization.replace('Bearer ', ''));
    const refuse = (status, fields) =>
      response
        .writeHead(status, { 'www-authenticate': `Bearer ${fields}, resource_metadata="${server.url}/about"` })
        .end();
    if (!grant && !(listsToAll && message.method !== 'tools/call')) return refuse(401, 'scope="read"');
    if (message.params?.name === 'write' && !grant.scope.includes('write'))
      return refuse(403, 'error="insufficient_scope", scope="write"');
    const own = grant ? [listing(`of_${grant.user.replace(' ', '_')}`)] : [];
    const tools = [listing('whoami'), listing('echo'), listing('write'), ...own, ...mcp.more];
    const answer = await reply(message, tools, ({ name }) => {
      calls.push({ name, user: grant.user });
      return text(name === 'echo' ? `You sent ${authorization}` : `${name} as ${grant.user}`);
    });
    if (message.method === 'tools/list') answer.result = { tools };
    return answer ? sendJson(response, 200, answer) : response.writeHead(202).end();
  });
  const mcp = { ...server, url: `${server.url}/mcp`, issuer: auth.url, calls, more };
  return mcp;
}
