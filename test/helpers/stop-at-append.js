// Loaded by a server process's config, for the test that crashes at every append.
import { setTimeout as sleep } from 'node:timers/promises';
import { RunStore } from '../../dist/src/store/run-store.js';

const runs = new Map();

function countsOf(runId) {
  if (!runs.has(runId)) runs.set(runId, { stopsAt: runs.size + 1, appends: 0, begun: 0, stored: 0 });
  return runs.get(runId);
}

/** A busy node joins rows, so on a loaded machine a run would have fewer appends to crash at. */
function seemIdle() {
  performance.eventLoopUtilization = () => ({ active: 0 });
}

/** The nth run of this process stops dead at its nth append: just `after` the commit, or just `before` it. */
export function stopAtAppend(when) {
  seemIdle();
  const { append } = RunStore.prototype;
  RunStore.prototype.append = async function (row) {
    const run = countsOf(row.runId);
    if (++run.appends < run.stopsAt) {
      const result = await append.call(this, row);
      run.stored += row.entries.filter(({ type }) => type === 'call.finished').length;
      return result;
    }
    if (when === 'after') await append.call(this, row);
    console.log(`stopped ${row.runId}`);
    return new Promise(() => {});
  };
}

/** The same for trees: the nth stops dead, with all its runs, at the nth append that any of them makes. */
export function stopTreeAtAppend(when) {
  seemIdle();
  const { append } = RunStore.prototype;
  const roots = new Map();
  RunStore.prototype.append = async function (row) {
    const root = roots.get(row.runId) ?? row.runId;
    for (const { id } of row.mail?.children ?? []) roots.set(id, root);
    const tree = countsOf(root);
    const nth = ++tree.appends;
    if (nth < tree.stopsAt) return append.call(this, row);
    if (nth === tree.stopsAt) {
      if (when === 'after') await append.call(this, row);
      console.log(`stopped ${root}`);
    }
    return new Promise(() => {});
  };
}

/**
 * The work of three parallel calls. They end one by one, each once all have begun and the result before it is stored.
 * So however busy the machine is, some append comes while each of them is under way.
 */
export async function inOrder({ place }, { idempotencyKey }) {
  const run = countsOf(idempotencyKey.split('-')[0]);
  run.begun++;
  while (run.begun % 3 !== 0 || run.stored % 3 !== place) await sleep(5);
}
