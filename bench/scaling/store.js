// How the store grows, and whether a full one is slower.
import { randomUUID } from 'node:crypto';
import { connectToSqlite } from '../../dist/src/store/sqlite/driver.js';
import { call, chat } from '../harness/client.js';
import { repeat, timeToFirstToken } from '../harness/measurements.js';
import { median } from '../harness/numbers.js';
import { inRound } from '../harness/rounds.js';
import { cloneRows } from './clone-rows.js';
import { FLAT, rowsOf } from './trial.js';

// Really running 100,000 takes minutes.
const REAL_RUNS = 100;
const SAMPLES = 100;

/** Asks SQLite, because the file's size leaves out what is still in the write-ahead log. */
function storedBytes(server) {
  const database = connectToSqlite(server.sqliteFile);
  const [{ bytes }] = database.prepare('SELECT sum(pgsize - unused) AS bytes FROM dbstat').all();
  database.close();
  return bytes;
}

async function kibForConversation(server, turns) {
  const before = storedBytes(server);
  const turn = { script: { deltas: 100 }, fields: { conversation_id: 'long' } };
  await repeat({ clients: 1, runs: turns }, () => chat(server, turn));
  return (storedBytes(server) - before) / 1024;
}

export const conversationStorage = {
  name: 'conversation',
  async run(trial) {
    const values = [];
    for (const turns of [50, 500]) {
      values.push(await inRound(await trial.start(turns), (server) => kibForConversation(server, turns)));
    }
    return [{ title: 'A conversation of 50 and 500 turns', figure: 'Storage (KiB)', values, target: '≈ 10' }];
  },
};

/** A server on a store of real runs and their copies. Every other run is a conversation. */
async function startOnFilledStore(trial, runs) {
  const filler = await trial.start(`fill-${runs}`);
  const load = (index) => ({ script: { deltas: 30 }, fields: index % 2 ? { conversation_id: randomUUID() } : {} });
  await inRound(filler, (server) => repeat({ clients: 4, runs: REAL_RUNS }, (index) => chat(server, load(index))));
  await filler.stop();
  cloneRows(filler.sqliteFile, runs / REAL_RUNS);
  return trial.start(runs, { DATABASE_URL: `sqlite:${filler.sqliteFile}` });
}

async function medianOfSamples(sample) {
  const values = [];
  while (values.length < SAMPLES) values.push(await sample());
  return median(values);
}

async function timeToList(server, path) {
  const askedAt = performance.now();
  const { data } = await call(server, 'GET', `${path}?limit=20`);
  if (data.length !== 20) throw new Error(`${path} listed ${data.length} instead of 20`);
  return performance.now() - askedAt;
}

async function timeToStart(server) {
  const load = { clients: 1, runs: 1, script: { deltas: 1 }, fields: { conversation_id: 'passing' } };
  const [wait] = Object.values(await timeToFirstToken(server, load));
  // Keeps the store at its size.
  await call(server, 'DELETE', '/conversations/passing');
  return wait;
}

export const storedRuns = {
  name: 'stored',
  async run(trial) {
    const servers = [await startOnFilledStore(trial, 100), await startOnFilledStore(trial, 100_000)];
    const figures = await trial.compare(servers, async (server) => ({
      'Listing 20 runs (ms)': await medianOfSamples(() => timeToList(server, '/runs')),
      'Listing 20 conversations (ms)': await medianOfSamples(() => timeToList(server, '/conversations')),
      'Time to first token (ms)': await medianOfSamples(() => timeToStart(server)),
    }));
    return rowsOf(figures, '100 and 100,000 stored runs, cloned from 100 real ones', FLAT);
  },
};

export const listedRuns = {
  name: 'listing',
  async run(trial) {
    const servers = [];
    for (const chars of [100, 4_000_000]) {
      const history = [{ role: 'user', content: 'x'.repeat(chars) }];
      const load = { script: { deltas: 1 }, history, fields: { compact_at_tokens: 10_000_000 } };
      servers.push(await trial.start(chars));
      await inRound(servers.at(-1), (server) => repeat({ clients: 1, runs: 20 }, () => chat(server, load)));
    }
    const figures = await trial.compare(servers, async (server) => ({
      'Listing 20 runs (ms)': await medianOfSamples(() => timeToList(server, '/runs')),
    }));
    return rowsOf(figures, 'Runs that hold 100 bytes and 4 MB of text', FLAT);
  },
};
