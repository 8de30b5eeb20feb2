import { expect, onTestFinished, test } from 'vitest';
import { checkConfig } from '../../../app/config.ts';
import { createEngine } from '../../../app/index.ts';
import { as, bearing, JWT, KEYS, sign } from '../../helpers/credentials.js';
import { world } from '../../helpers/world.js';

const roles = { ops: { owners: ['sue'], admin: true }, staff: { owners: ['ann'], tools: ['*'] } };

test('with no auth set up, local is an admin', async () => {
  const { api } = await world();
  expect(await api.get('/me')).toEqual({ owner: 'local', roles: [], admin: true });
});

test('with auth, only a role makes an admin', async () => {
  const { api } = await world([], { env: { ...KEYS, ...JWT }, roles });
  const callers = [
    as(api, 'sue'),
    bearing(api, await sign({ roles: ['ops'] })),
    as(api, 'ann'),
    as(api, 'sue').with({ 'x-on-behalf-of': 'cat' }),
    bearing(api, await sign({ sub: 'local', roles: ['admin'] })),
  ];
  expect(await Promise.all(callers.map((caller) => caller.get('/me')))).toEqual([
    { owner: 'sue', roles: ['ops'], admin: true },
    { owner: 'jo', roles: ['ops'], admin: true },
    { owner: 'ann', roles: ['staff'], admin: false },
    { owner: 'sue/cat', roles: [], admin: false },
    { owner: 'local', roles: ['admin'], admin: false },
  ]);
});

test("a host's sign-in makes an admin only by a role", async () => {
  const authenticate = ({ headers }) => ({
    owner: 'local',
    roles: headers['x-role'] ? [headers['x-role']] : undefined,
  });
  const { api } = await world([], { authenticate, roles });
  expect([(await api.get('/me')).admin, (await api.with({ 'x-role': 'ops' }).get('/me')).admin]).toEqual([false, true]);
});

test.each([
  [{}, [true, false, true, true]],
  [KEYS, [false, false, true, true]],
])('to the engine, a caller without a list of roles is not thereby an admin', async (env, expected) => {
  const engine = await createEngine({ env: { DATABASE_URL: 'sqlite::memory:', ...env }, roles });
  onTestFinished(() => engine.close());
  const callers = [undefined, { owner: 'bob' }, { owner: 'sue' }, { owner: 'bob', roles: ['ops'] }];
  expect(await Promise.all(callers.map(async (caller) => (await engine.me(caller)).admin))).toEqual(expected);
});

test('the role that everyone has cannot make admins', () => {
  expect(() => checkConfig({ roles: { default: { admin: true } } }, 'config')).toThrow(
    'roles.default.admin: everyone has this role',
  );
});
