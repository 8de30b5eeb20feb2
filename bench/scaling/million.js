// Whether the operator's reads, and a search, are slower in a store that is a hundred times as full.
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { findPostgres, startPostgres } from '../../test/helpers/postgres-server.js';
import { call, chat } from '../harness/client.js';
import { median } from '../harness/numbers.js';
import { inRound } from '../harness/rounds.js';
import { DAYS, fillStore, RARE_RUNS } from './fill-store.js';

const SAMPLES = 9;
const TARGET = '≤ 3';
/** A regular user, who has as long a history in the one store as in the other. */
const SEARCHERS_RUNS = 500;
const STEPSTREAM_CONFIG = fileURLToPath(new URL('../servers/operators.config.mjs', import.meta.url));

const MODELS = ['openai/small', 'openai/large', 'openai/deep'];
/** The common ones first. */
const TEMPLATES = [
  ...['support', undefined, 'sales', 'research'].flatMap((agent) => MODELS.map((model) => ({ agent, model }))),
  { agent: 'support', model: MODELS[0], fails: true },
  { agent: 'retired', model: MODELS[2] },
];

const as = (server, owner) => ({ ...server, headers: { 'x-owner': owner } });

async function runTemplates(server) {
  for (const [at, { fails, ...fields }] of TEMPLATES.entries()) {
    const message = JSON.stringify({ deltas: 100, toolRounds: fails && 2 });
    const body = { ...fields, message, conversation_id: 'c', max_iterations: 1, stream: false };
    await call(as(server, `template-${at}`), 'POST', '/chat', body).catch((error) => {
      if (!fails) throw error;
    });
  }
  // This has the ledger add up its queue.
  await call(server, 'GET', '/admin/usage');
}

async function startOnFilledStore(trial, runs, createDatabase) {
  const env = { STEPSTREAM_CONFIG, ...(createDatabase && { DATABASE_URL: await createDatabase() }) };
  const filler = await trial.start(`fill-${runs}`, env);
  await inRound(filler, runTemplates);
  await filler.stop();
  env.DATABASE_URL ??= `sqlite:${filler.sqliteFile}`;
  const startedAt = performance.now();
  const owners = await fillStore(env.DATABASE_URL, { runs, templates: TEMPLATES.length });
  const regular = owners.find((owner) => owner.runs <= SEARCHERS_RUNS);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.error(`${runs} runs in ${seconds} s. The searchers have ${regular.runs} and ${owners[0].runs} of them.`);
  return { ...(await trial.start(runs, env)), runs, regular, busiest: owners[0], storeFolder: filler.folder };
}

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);

/** Each with a check of its answer, so that a read cannot be quick for finding nothing. */
function readsOf({ runs, regular, busiest }) {
  const hasRuns = (least) => (overview) => overview.total.runs >= least;
  const lists = (count) => (page) => page.data.length === count;
  const readsAll = ({ data, next_cursor }) => data.length === 0 && next_cursor === null;
  const month = `/admin/overview?from=${daysAgo(30)}`;
  return [
    ['Overview of a day', '/admin/overview', hasRuns(runs / DAYS / 2)],
    ['Overview of 30 days, by model', `${month}&split_by=model`, hasRuns(runs / 3)],
    ['Overview of 30 days, by owner', `${month}&split_by=owner`, hasRuns(runs / 3)],
    ['20 runs, by a common filter', `/admin/runs?model=${MODELS[0]}&status=done`, lists(20)],
    ['20 runs, by thumbs down', '/admin/runs?feedback=-1', lists(20)],
    [`The ${RARE_RUNS} oldest runs, by a rare filter`, '/admin/runs?agent=retired', lists(RARE_RUNS)],
    ['Search for common words', '/conversations?q=cafe+river&limit=20', lists(20), busiest],
    [`Search through all of an owner's ${SEARCHERS_RUNS} runs`, '/conversations?q=zanzibar', readsAll, regular],
    ['The same for the busiest owner, whose history grows', '/conversations?q=zanzibar', readsAll, busiest, '≤ 10'],
  ].map(([name, path, isRight, { owner } = { owner: 'admin' }, target = TARGET]) => ({
    figure: `${name} (ms)`,
    target,
    async time(server) {
      const askedAt = performance.now();
      const answer = await call(as(server, owner), 'GET', path);
      if (!isRight(answer)) throw new Error(`${path} answered ${JSON.stringify(answer).slice(0, 500)}`);
      return performance.now() - askedAt;
    },
  }));
}

/** The longest wait between two deltas of a stream that has one each millisecond, while the work is done. */
async function longestGap(server, work) {
  let [longest, isWorking] = [0, true];
  const working = work().finally(() => {
    isWorking = false;
  });
  const streaming = async () => {
    while (isWorking) {
      let lastAt;
      await chat(server, { script: { deltas: 1000, pauseMs: 1 } }, () => {
        longest = Math.max(longest, performance.now() - (lastAt ?? performance.now()));
        lastAt = performance.now();
      });
    }
  };
  await Promise.all([working, streaming()]);
  return longest;
}

async function measure(server) {
  const reads = readsOf(server);
  const figures = {};
  for (const { figure, time } of reads) {
    const samples = [];
    while (samples.length < SAMPLES) samples.push(await time(server));
    figures[figure] = median(samples);
  }
  figures['Longest gap of a stream beside these (ms)'] = await longestGap(server, async () => {
    for (const { time } of [...reads, ...reads, ...reads]) await time(server);
  });
  return figures;
}

async function compareSizes(trial, sizes, store, createDatabase) {
  const servers = [];
  for (const runs of sizes) servers.push(await startOnFilledStore(trial, runs, createDatabase));
  const figures = await trial.compare(servers, measure);
  const erasing = [];
  for (const server of servers) {
    const erase = () => call(server, 'DELETE', `/admin/owners/${server.regular.owner}`);
    erasing.push(await longestGap(server, erase));
    await server.stop();
    rmSync(server.storeFolder, { recursive: true });
  }
  figures[`Longest gap while an owner of ${SEARCHERS_RUNS} runs is erased (ms)`] = erasing;
  const title = `${sizes.map((runs) => runs.toLocaleString('en')).join(' and ')} stored runs, on ${store}`;
  const targets = new Map(readsOf(servers[0]).map(({ figure, target }) => [figure, target]));
  return Object.entries(figures).map(([figure, values]) => ({
    title,
    figure,
    values,
    target: targets.get(figure) ?? TARGET,
  }));
}

export const millionOnSqlite = {
  name: 'million',
  run: (trial, { storeSizes }) => compareSizes(trial, storeSizes, 'SQLite'),
};

export const millionOnPostgres = {
  name: 'million-postgres',
  async run(trial, { storeSizes }) {
    if (!findPostgres()) {
      console.error('million-postgres is skipped: PostgreSQL is not installed.');
      return [];
    }
    const postgres = await startPostgres();
    return compareSizes(trial, storeSizes, 'PostgreSQL', postgres.createDatabase).finally(postgres.stop);
  },
};
