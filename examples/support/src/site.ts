// The shop's site as it was before it had an assistant: a sign-in, and help pages.

import { randomUUID } from 'node:crypto';
import cookie from '@fastify/cookie';
import Fastify from 'fastify';
import { escaped, page } from './html.ts';
import { ARTICLES, type Shop, type User } from './shop.ts';

declare module 'fastify' {
  interface FastifyRequest {
    user?: User;
  }
}

const SIGN_IN = `<form method="post" action="/sign-in">
<label>Name <input name="name"></label> <label>Password <input name="password" type="password"></label>
<button>Sign in</button></form>`;

export async function buildSite(shop: Shop, password: string) {
  const app = Fastify();
  const sessions = new Map<string | undefined, User>();
  await app.register(cookie);
  app.addContentTypeParser('application/x-www-form-urlencoded', { parseAs: 'string' }, (_, body, done) =>
    done(null, Object.fromEntries(new URLSearchParams(String(body)))),
  );
  app.decorateRequest('user');
  app.addHook('onRequest', async (request) => {
    request.user = sessions.get(request.cookies.session);
  });

  app.get('/', (_, reply) => page(reply, 'The tea shop', SIGN_IN));

  app.post<{ Body?: { name?: string; password?: string } }>('/sign-in', ({ body }, reply) => {
    const user = shop.users.find(({ id }) => id === body?.name);
    if (!user || body?.password !== password) return page(reply.code(401), 'Wrong name or password', SIGN_IN);
    const session = randomUUID();
    sessions.set(session, user);
    reply.setCookie('session', session, { path: '/', httpOnly: true, sameSite: 'lax' });
    return reply.redirect(user.isStaff ? '/desk' : '/ai/', 303);
  });

  for (const { slug, title, text } of ARTICLES)
    app.get(`/help/${slug}`, (_, reply) => page(reply, title, `<p>${escaped(text)}</p>`));

  return app;
}
