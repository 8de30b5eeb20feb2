import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { effectsIn, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { freePort } from '../helpers/free-port.js';
import { installation } from '../helpers/process.js';
import { scriptedModel } from '../helpers/world.js';

/**
 * The built server as a process, with a scripted model, `chat/m`, and the tools of `effectTools`. Both last as long
 * as `scope`: the test, or with `sharedServer` the file.
 *
 * `config` is the source text of more fields for the config file, and `env` has settings.
 */
export async function startServer(script, { config = '', prelude = '', env, scope } = {}) {
  const model = await scriptedModel(script, scope);
  const place = installation(model, {
    prelude: `${WITH_EFFECT_TOOLS.prelude}\n${prelude}`,
    config: `${WITH_EFFECT_TOOLS.config}, ${config}`,
    env: { PORT: String(await freePort()), ...env },
    scope,
  });
  let api = await place.start();
  const server = {
    model,
    api,
    url: api.url,
    /** The labels that the server's tools were run with, in order. */
    effects: () => effectsIn(join(place.path, 'effects.log')).map(({ label }) => label),
    /** With SIGKILL. */
    kill: () => api.process.kill(),
    /** Kills the process if it is alive, and starts another on the same port and database. */
    async restart() {
      await server.kill();
      api = await place.start();
    },
  };
  return server;
}

/**
 * One server for all the tests of a file, which saves each a second. Call it at the top of the file, and call what it
 * returns in a test, with that test's script. Tests that kill a server start their own.
 */
export function sharedServer(options) {
  const cleanUps = [];
  let server;
  beforeAll(async () => {
    server = await startServer([], { ...options, scope: (cleanUp) => cleanUps.unshift(cleanUp) });
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });
  return (script = [{ text: 'ok' }]) => {
    const { model, effects } = server;
    model.script = script;
    model.requests.length = 0;
    onTestFinished(() => expect(model.refusals.splice(0)).toEqual([]));
    const earlier = effects().length;
    return { ...server, effects: () => effects().slice(earlier) };
  };
}
