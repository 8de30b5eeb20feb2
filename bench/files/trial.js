// What one owner's files cost another owner, who is streaming.

import { readdirSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stepstream } from '../contestants/stepstream.js';
import { chat } from '../harness/client.js';
import { MIB, sum } from '../harness/numbers.js';
import { startContestant, startServer } from '../harness/server-process.js';
import { FILES } from './kinds.js';

const PACE_MS = 5;
const OWNERS = { API_KEYS: 'heavy:key-of-the-heavy-owner,other:key-of-the-other-owner' };

export async function runFilesCase(kind, { providerUrl, profiled }) {
  const sink = await startServer(new URL('./sink-provider.js', import.meta.url));
  const env = { ...OWNERS, MISTRAL_BASE_URL: `${sink.url}/v1`, MISTRAL_API_KEY: 'none' };
  const server = await startContestant(stepstream, { providerUrl, env, profile: profiled && `files-${kind.name}` });
  try {
    return { title: kind.title, ...(await measure(server, kind)) };
  } finally {
    await Promise.all([server.stop(), sink.stop()]);
  }
}

async function measure(server, { make, inlineAs }) {
  const ask = (method, path, body) => askAsHeavy(server, method, path, body);
  const turn = (content) => ({ model: 'mistral/m', conversation_id: 'c', messages: [{ role: 'user', content }] });
  const files = Array.from({ length: FILES }, (_, number) => make(number));
  // Made beforehand, since this process also reads the stream that is watched.
  const inlined = files.map((bytes, number) => {
    const file = {
      filename: `${number}`,
      file_data: `data:${inlineAs};base64,${inlineAs && bytes.toString('base64')}`,
    };
    return Buffer.from(JSON.stringify(turn([{ type: 'file', file }])));
  });
  const actions = {
    async attach() {
      for (const [number, bytes] of files.entries()) {
        const file_id = inlineAs ? undefined : JSON.parse(await ask('POST', `/files?name=${number}`, bytes)).id;
        await ask('POST', '/chat', inlineAs ? inlined[number] : turn([{ type: 'file', file: { file_id } }]));
      }
    },
    async chat() {
      for (let turns = 0; turns < 3; turns++) await ask('POST', '/chat', turn('Hi'));
    },
    async list() {
      for (const path of ['/runs', '/conversations', '/files']) await ask('GET', path);
    },
    async reload() {
      for (const path of ['messages', 'runs?limit=100']) await ask('GET', `/conversations/c/${path}`);
    },
    async delete() {
      stored = bytesOnDisk(server) - empty;
      await ask('DELETE', '/conversations/c');
    },
  };

  await ask('POST', '/chat', { ...turn('Warm up'), conversation_id: undefined });
  // Before the stream begins, since it forces a collection.
  const heapBefore = await server.watchHeap();
  const stream = await watchStream(server);
  const empty = bytesOnDisk(server);
  let stored;
  const gaps = {};
  for (const [name, act] of Object.entries({ nothing: () => sleep(1000), ...actions })) {
    await act();
    await sleep(2 * PACE_MS);
    gaps[name] = stream.takeLongestGap();
  }
  const heapGrowth = ((await server.peakHeap()) - heapBefore) / MIB;
  await stream.stop();
  return { gaps, heapGrowth, storage: stored / sum(files.map(({ length }) => length)) };
}

/** With the write-ahead log. */
function bytesOnDisk({ sqliteFile }) {
  const data = dirname(sqliteFile);
  return sum(readdirSync(data).map((name) => statSync(join(data, name)).size));
}

/** Returns the end of the reply, and keeps no more of it. */
function askAsHeavy({ url }, method, path, body) {
  return new Promise((resolve, reject) => {
    const headers = { authorization: 'Bearer key-of-the-heavy-owner' };
    const asked = request(url + path, { method, headers }, (response) => {
      let last = Buffer.alloc(0);
      response.on('error', reject).on('data', (piece) => {
        last = Buffer.concat([last.subarray(-4096), piece.subarray(-4096)]);
      });
      response.on('end', () => {
        const failed = response.statusCode >= 300 || (path === '/chat' && !last.includes('event: done'));
        if (failed) reject(new Error(`${path} answered ${response.statusCode}: ${last}`));
        else resolve(String(last));
      });
    });
    asked.on('error', reject).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
}

/** Another owner's answer, which goes on until it is stopped. */
async function watchStream(server) {
  const hangUp = new AbortController();
  const options = { headers: { authorization: 'Bearer key-of-the-other-owner' }, signal: hangUp.signal };
  let last;
  let longest = 0;
  let failure;
  const ended = chat(server, { script: { deltas: 100_000, pauseMs: PACE_MS }, options }, () => {
    const now = performance.now();
    longest = Math.max(longest, now - (last ?? now));
    last = now;
  }).catch((error) => {
    failure = error;
  });
  await sleep(1000);
  longest = 0;
  return {
    takeLongestGap() {
      if (failure || last === undefined) throw failure ?? new Error('The watched stream has not begun');
      const gap = Math.max(longest, performance.now() - last);
      longest = 0;
      return gap;
    },
    stop() {
      hangUp.abort();
      return ended;
    },
  };
}
