import { availableParallelism, cpus, totalmem } from 'node:os';
import { median } from './median.js';

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const NOT_MEASURED = '–';

/** A Markdown table of each contestant's medians, and of the first contestant's ratio to each of the others. */
export function formatTable(results, contestants) {
  const [subject, ...peers] = contestants;
  const header = [
    'Workload',
    'Figure',
    ...contestants.map(({ title }) => title),
    ...peers.map(({ title }) => `${subject.title} ÷ ${title}`),
  ];
  const alignment = header.map((_, column) => (column < 2 ? '---' : '---:'));
  const rows = results.flatMap(({ workload, samples }) =>
    [...new Set(samples.map(({ figure }) => figure))].map((figure) => {
      const medians = contestants.map((contestant) => medianOf(samples, contestant, figure));
      return [workload.title, figure, ...formatCells(medians)];
    }),
  );
  return [header, alignment, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function medianOf(samples, contestant, figure) {
  const own = samples.filter((sample) => sample.contestant === contestant && sample.figure === figure);
  return own.length > 0 ? median(own.map(({ value }) => value)) : Number.NaN;
}

function formatCells(medians) {
  const ratios = medians.slice(1).map((peer) => medians[0] / peer);
  return [
    ...medians.map((value) => (Number.isNaN(value) ? NOT_MEASURED : threeDigits.format(value))),
    ...ratios.map((ratio) => (Number.isNaN(ratio) ? NOT_MEASURED : ratio.toFixed(2))),
  ];
}

export function describeMachine() {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `Node ${process.versions.node} on ${process.platform} ${process.arch}; ${hardware}.`;
}
