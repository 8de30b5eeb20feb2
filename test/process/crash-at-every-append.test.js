import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connectToSqlite } from '../../src/store/sqlite/driver.ts';
import { hooksAndTool } from '../helpers/crash-hooks.js';
import { effectsIn, effectTools, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { BAD } from '../helpers/guards.js';
import { installation } from '../helpers/process.js';
import { resultsIn, stepsAfter, textIn, until, visible } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { scriptedModel, serve } from '../helpers/world.js';

const HELPER = new URL('../helpers/stop-at-append.js', import.meta.url);
const HOOKS = new URL('../helpers/crash-hooks.js', import.meta.url);

const round = (n) =>
  ['charge', 'look', 'charge'].map((name, place) => call(name, { label: `${name} ${n}.${place}`, place }));
const TURNS = [{ thinking: 'Hm', text: 'First', calls: round(1) }, { calls: round(2) }, { text: 'Done.' }];

/** Starts one run after another, each of which stops one append later, until one gets through. Then kills them all. */
async function crashEverywhere(place, fields = { model: 'anthropic/m' }) {
  const doomed = await place.start();
  const crashed = [];
  for (;;) {
    const request = { conversation_id: `c${crashed.length}`, ...fields };
    const before = await doomed.open(request);
    const hasStopped = () => doomed.process.output.includes(`stopped ${before.runId}`);
    await until(() => hasStopped() || before.events.at(-1)?.event === 'done');
    if (!hasStopped()) break;
    crashed.push({ request, before });
  }
  await doomed.process.kill();
  await Promise.all(crashed.map(({ before }) => before.closed));
  return crashed;
}

test.each(['after', 'before'])(
  'a crash %s any append leaves one ending, a valid history, and no charge made twice',
  { timeout: 180_000 },
  async (when) => {
    const model = await scriptedModel(({ body }) => ({
      gapMs: 1,
      ...(TURNS[body.messages.filter(({ role }) => role === 'assistant').length] ?? { text: 'Later.' }),
    }));
    const place = installation(model, {
      prelude: `${WITH_EFFECT_TOOLS.prelude} import { inOrder, stopAtAppend } from '${HELPER}'; stopAtAppend('${when}');`,
      config: `tools: effectTools('effects.log', inOrder)`,
    });
    const crashed = await crashEverywhere(place);
    // However rows are joined, each round has one before its tools and one for each result, and the run has its end.
    expect(crashed.length).toBeGreaterThanOrEqual(9);

    const log = join(place.path, 'effects.log');
    const api = await serve(model, {
      tools: effectTools(log),
      env: { DATABASE_URL: `sqlite:${place.path}/data/stepstream.db` },
    });
    const seen = new Set();
    for (const { request, before } of crashed) {
      const after = await (await api.follow(before.runId, before.lastId)).end();
      const { steps } = await api.get(`/runs/${before.runId}`);
      expect(stepsAfter([...before.events, ...after.events])).toEqual(steps);
      expect([textIn(steps), visible(steps, 'tool_result').length]).toEqual(['FirstDone.', 6]);
      const effects = effectsIn(log).filter(({ key }) => key.startsWith(before.runId));
      for (const [at, made] of visible(steps, 'tool_call').entries()) {
        const starts = effects.filter(({ label }) => label === JSON.parse(made.arguments).label);
        const { code = 'success' } = resultsIn(steps)[at];
        seen.add(`${made.name}: ${code}, ${starts.length}`);
        expect(new Set(starts.map(({ key }) => key)).size).toBeLessThanOrEqual(1);
      }
      expect((await api.chat(request)).content).toBe('Later.');
    }
    const allowed = [
      'charge: success, 1',
      'charge: outcome_unknown, 0',
      'charge: outcome_unknown, 1',
      'look: success, 1',
      'look: success, 2',
    ];
    expect(allowed).toEqual(expect.arrayContaining([...seen]));
    expect([...seen]).toEqual(expect.arrayContaining(['charge: outcome_unknown, 1', 'look: success, 2']));
    await until(() => model.openSockets === 0);
  },
);

test.each(['after', 'before'])(
  'a crash %s any append has no hook asked again for a verdict that was logged, and loses none',
  { timeout: 180_000 },
  async (when) => {
    const model = await scriptedModel(({ text }) => {
      if (text.includes('Found ***')) return { text: `Denied ${BAD}` };
      return text.includes('Look it up.')
        ? { text: `Masked ${BAD}`, calls: [call('look')] }
        : { text: `Retried ${BAD}` };
    });
    const place = installation(model, {
      prelude: `import { stopAtAppend } from '${HELPER}'; import { hooksAndTool } from '${HOOKS}'; stopAtAppend('${when}');`,
      config: `...hooksAndTool('${BAD}')`,
    });
    const crashed = await crashEverywhere(place, { message: `Hello ${BAD}` });
    expect(crashed.length).toBeGreaterThan(5);

    const data = join(place.path, 'data');
    const database = connectToSqlite(join(data, 'stepstream.db'));
    const logOf = (id) => JSON.stringify(database.prepare('SELECT entries FROM log WHERE run_id = ?').all(id));
    const logs = crashed.map(({ before }) => logOf(before.runId));
    database.close();
    const asked = [];
    const api = await serve(model, {
      ...hooksAndTool(BAD, asked),
      env: { DATABASE_URL: `sqlite:${data}/stepstream.db` },
    });
    for (const [at, { before }] of crashed.entries()) {
      const after = await (await api.follow(before.runId, before.lastId)).end();
      const steps = stepsAfter([...before.events, ...after.events]);
      expect([after.stop_reason, textIn(steps), resultsIn(steps)[0].content]).toEqual([
        'refusal',
        'Masked ***No.',
        'Found ***',
      ]);
      const verdicts = (hook, entry) =>
        (logs[at].match(entry)?.length ?? 0) + asked.filter((ask) => ask === `${hook} ${before.runId}`).length;
      expect([
        verdicts('beforeRun', /run\.started/g),
        verdicts('beforeModelCall', /model\.directed/g),
        verdicts('afterModelCall', /answer\.(rejected|passed|denied)/g),
        verdicts('afterToolCall', /call\.finished/g),
      ]).toEqual([1, 3, 3, 1]);
    }
    const prompts = model.requests.map(({ body }) => [body.model, body.tools.length, body.messages[0].content].join());
    expect([...new Set(prompts)]).toEqual(['chosen,1,Likes tea.']);
    const disk = readdirSync(data).map((name) => readFileSync(join(data, name), 'latin1'));
    expect(JSON.stringify([disk, model.requests, crashed.map(({ before }) => before.events)])).not.toContain(BAD);
  },
);
