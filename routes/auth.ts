import { isIP } from 'node:net';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { type Caller, checkAdmin, LOCAL_OWNER } from '../src/policy/caller.ts';
import { Refusal, unauthorized } from '../src/protocol/refusal.ts';
import { valueAt } from '../src/support/json.ts';
import { quote } from '../src/support/text.ts';
import { signedIn } from './authenticate.ts';
import { header, type RouteContext } from './context.ts';
import { createIdentifier, type Identity } from './credentials.ts';
import { fromHost } from './mount.ts';

const OPERATOR_ROLE = 'operator';

export function isLoopback(host: string): boolean {
  const name = host.toLowerCase().replace(/^\[(.*)\]$/, '$1');
  return isIP(name) ? /^(::ffff:)?127\.|^::1$/.test(name) : /(^|\.)localhost\.?$/.test(name);
}

/** Gives every request its `caller`, or refuses it, before its body is read. */
export function identifyCallers(app: FastifyInstance, context: RouteContext): void {
  app.decorateRequest('caller');
  const callerOf = (request: FastifyRequest, { roles, ...who }: Omit<Identity, 'isService'>): Caller => ({
    owner: who.owner,
    claims: who.claims,
    expiresAt: who.expiresAt,
    roles: [...roles, ...context.core.roles.of(who.owner)],
    tokenRoles: roles,
    origin: { requestId: request.id, traceparent: /^[\da-f-]{55}$/.exec(`${request.headers.traceparent}`)?.[0] },
  });

  const identify = identifierOf(context);
  if (!identify) {
    app.addHook('onRequest', (request, _, done) => {
      if (!context.settings.allowUnauthenticated && !request.routeOptions.config.checksOwnToken)
        refuseStrangers(request);
      request.caller = callerOf(request, { owner: LOCAL_OWNER, roles: [] });
      request.caller.isAdmin = true;
      done();
    });
    return;
  }

  app.addHook('onRequest', async (request) => {
    const { access, welcomesCaller } = request.routeOptions.config;
    const known = welcomesCaller && (await identify(request).catch(() => undefined));
    if (known) request.caller = callerOf(request, known);
    if (access === 'public') return;
    const readToken = access === 'token' ? valueAt(request.query, ['token']) : undefined;
    const identity =
      typeof readToken === 'string' ? await bearerOfReadToken(request, readToken, context) : await identify(request);
    request.caller = callerOf(request, identity);
    request.caller.isAdmin = typeof readToken !== 'string' && context.core.roles.grantAdmin(request.caller.roles);
    if (access === 'admin') checkAdmin(request.caller);
    if (access === 'operator' && !identity.isService && !request.caller.roles?.includes(OPERATOR_ROLE)) {
      throw new Refusal('forbidden', `This needs an API key, or the role "${OPERATOR_ROLE}".`);
    }
  });
}

/** Nothing, where no auth is set up. */
function identifierOf(context: RouteContext): ((request: FastifyRequest) => Promise<Identity>) | undefined {
  const { auth, authenticate } = context.settings;
  if (authenticate) {
    return async (request) => {
      const who = await signedIn(authenticate, fromHost.get(request.raw)?.request ?? request.raw, context.logger);
      if (onBehalfOf(request) !== undefined) throw new Refusal('forbidden', 'Only an API key may send X-On-Behalf-Of.');
      return { ...who, isService: false };
    };
  }
  const identify = auth && createIdentifier(auth, context);
  return identify && (async (request) => identify(bearerToken(request), onBehalfOf(request)));
}

/** With no auth set up, only this machine is served. */
function refuseStrangers({ raw, headers, hostname }: FastifyRequest): void {
  const refuse = (whom: string) =>
    new Refusal(
      'host_not_allowed',
      `With no auth set up, this server does not answer to ${whom}. Set API_KEYS, a JWT setting or authenticate.`,
    );
  // Another name is how a web page reaches a local server by rebinding its own DNS.
  if (hostname && !isLoopback(hostname)) throw refuse(quote(hostname));
  // Our own listener is on loopback. A host's may be anywhere, and a caller can write what it likes in Host.
  if (!fromHost.has(raw)) return;
  const forwardedFor = headers['x-forwarded-for']?.toString().split(',') ?? [];
  if (![raw.socket.remoteAddress ?? '', ...forwardedFor].every((address) => isLoopback(address.trim())))
    throw refuse('other machines');
}

function bearerToken({ headers }: FastifyRequest): string {
  const token = /^bearer\s+(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  if (!token) throw unauthorized('Send a key or a token, as "Authorization: Bearer …".');
  return token;
}

function onBehalfOf(request: FastifyRequest): string | undefined {
  // A backend that has lost its user's id must not end up acting as itself.
  if (request.headers['x-on-behalf-of'] === '') throw new Refusal('invalid_request', 'X-On-Behalf-Of is empty.');
  return header(request, 'X-On-Behalf-Of');
}

async function bearerOfReadToken({ params }: FastifyRequest, token: string, { core }: RouteContext): Promise<Identity> {
  const found = await core.accounts.findReadToken(token, String(valueAt(params, ['id'])));
  if (!found) throw unauthorized('The token has expired, or is for another run.');
  return { ...found, roles: [], isService: false };
}
