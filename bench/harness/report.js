import { availableParallelism, cpus, totalmem } from 'node:os';
import { median } from './numbers.js';

export const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const NOT_MEASURED = '–';
const FAILED = 'failed';

export const markdownTable = (header, alignment, rows) =>
  [header, alignment, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

/** Each contestant's medians, with the first contestant's ratio to each of the others. */
export function formatComparison(results, contestants) {
  const titles = contestants.map(({ title }) => title);
  const rows = results.flatMap((result) =>
    figuresOf(result).map((figure) => {
      const medians = contestants.map((contestant) => medianOf(result.samples, contestant, figure));
      const cells = formatCells(medians).map((cell, at) => (hasFailed(result, contestants[at]) ? FAILED : cell));
      return [result.workload.title, figure, ...cells];
    }),
  );
  const table = markdownTable(['Workload', 'Figure', ...titles], ['---', '---', ...titles.map(() => '---:')], rows);
  return titles.length > 1 ? `${table}\n\nIn brackets: the figure of ${titles[0]}, divided by that one.` : table;
}

/** CPU per delta through each route, and as a multiple of that through the first. */
export function formatProtocols(results, routes) {
  const cell = (result, route) => {
    if (hasFailed(result, route)) return FAILED;
    const { samples } = result;
    const [first, own] = [routes[0], route].map((each) => medianOf(samples, each, samples[0].figure));
    return route === routes[0] ? threeDigits.format(own) : `${threeDigits.format(own)} (${(own / first).toFixed(2)})`;
  };
  const table = markdownTable(
    ['CPU per delta (µs)', ...routes.map(({ title }) => title)],
    ['---', ...routes.map(() => '---:')],
    results.map((result) => [result.workload.title, ...routes.map((route) => cell(result, route))]),
  );
  return `${table}\n\nIn brackets: that figure, divided by the one of ${routes[0].title}. The target is at most 1.2.`;
}

/** Stepstream's figures at two sizes, their ratio, and what that ratio should be. */
export function formatScaling(rows) {
  return markdownTable(
    ['Small and large', 'Figure', 'Small', 'Large', 'Ratio', 'Expected'],
    ['---', '---', '---:', '---:', '---:', '---:'],
    rows.map(({ title, figure, values: [small, large], target }) => [
      title,
      figure,
      threeDigits.format(small),
      threeDigits.format(large),
      (large / small).toFixed(2),
      target,
    ]),
  );
}

/** What one conversation costs through Stepstream, beside a client that marks nothing and the best possible. */
export function formatBills(rows) {
  const dollars = (amount) => `$${amount.toFixed(4)}`;
  const excess = (own, best) => `${((own / best - 1) * 100).toFixed(1)}%`;
  const table = markdownTable(
    ['Vendor', 'Replies', 'No marks', 'Stepstream', 'Best', 'Over the best', 'Input alone', '`usage.cost`'],
    ['---', '---', '---:', '---:', '---:', '---:', '---:', '---:'],
    rows.map(({ title, pace, unmarked, own, best, reported, reportsBill }) => [
      title,
      pace,
      ...[unmarked, own, best].map(({ total }) => dollars(total)),
      excess(own.total, best.total),
      excess(own.input, best.input),
      reportsBill ? 'equal' : dollars(reported),
    ]),
  );
  return `${table}\n\nThe billing is simulated: no vendor was called.`;
}

/** For each kind of file, the medians of its rounds. */
export function formatFiles(cases) {
  const actions = Object.keys(cases[0][0].gaps);
  return markdownTable(
    ['20 files of 4 MB', ...actions.map((action) => `Gap: ${action} (ms)`), 'Heap growth (MiB)', 'Stored ÷ size'],
    ['---', ...actions.map(() => '---:'), '---:', '---:'],
    cases.map((rounds) => [
      rounds[0].title,
      ...actions.map((action) => median(rounds.map(({ gaps }) => gaps[action])).toFixed(0)),
      median(rounds.map(({ heapGrowth }) => heapGrowth)).toFixed(0),
      median(rounds.map(({ storage }) => storage)).toFixed(2),
    ]),
  );
}

/** A workload that all have failed still has its row. */
const figuresOf = ({ samples }) => (samples.length > 0 ? [...new Set(samples.map(({ figure }) => figure))] : ['']);

const hasFailed = ({ failures }, contestant) => failures.some((failure) => failure.contestant === contestant);

function medianOf(samples, contestant, figure) {
  const own = samples.filter((sample) => sample.contestant === contestant && sample.figure === figure);
  return own.length > 0 ? median(own.map(({ value }) => value)) : Number.NaN;
}

function formatCells(medians) {
  return medians.map((value, column) => {
    if (Number.isNaN(value)) return NOT_MEASURED;
    const ratio = medians[0] / value;
    const figure = threeDigits.format(value);
    return column === 0 || Number.isNaN(ratio) ? figure : `${figure} (${ratio.toFixed(ratio < 0.1 ? 3 : 2)})`;
  });
}

export function describeMachine() {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `Node ${process.versions.node} on ${process.platform} ${process.arch}; ${hardware}.`;
}
