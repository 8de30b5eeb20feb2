import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { bundle, save } from './load.js';
import { PLANTS } from './plants.js';
import { PROMISES } from './promises.js';

const USAGE = `Usage: npm run simulate -- [options]

  --runs N      Go on until there have been this many runs (100000)
  --seed N      The first seed. The others follow it. (random)
  --workers N   How many processes (one for each core)
  --failures N  Stop after this many seeds have failed (10)
  --replay N    Only this seed, with its trace. It may be given several times.
  --plant NAME  Put a fault into the product, and go on until its own check has caught it:
                ${Object.keys(PLANTS).join(', ')}`;

const MAX_DETAIL_CHARS = 400;
/** Most objects die with their seed, and each core has a worker of its own. */
const WORKER_FLAGS = ['--max-semi-space-size=64', '--single-threaded-gc'];

function optionsOf(args) {
  const text = { type: 'string' };
  const options = {
    runs: text,
    seed: text,
    workers: text,
    failures: text,
    plant: text,
    replay: { ...text, multiple: true },
  };
  const { values } = parseArgs({ args, options });
  const whole = (name, given, usual) => {
    if (given === undefined) return usual;
    if (!/^\d{1,15}$/.test(given) || (Number(given) === 0 && !/seed|replay/.test(name)))
      throw new Error(`--${name} cannot be "${given}".`);
    return Number(given);
  };
  if (values.plant !== undefined && !Object.hasOwn(PLANTS, values.plant))
    throw new Error(`There is no plant "${values.plant}".`);
  return {
    runs: whole('runs', values.runs, 100_000),
    seed: whole('seed', values.seed, randomInt(1e9)),
    workers: whole('workers', values.workers, availableParallelism()),
    failures: whole('failures', values.failures, 10),
    replay: values.replay?.map((seed) => whole('replay', seed)),
    plant: values.plant,
  };
}

function printViolations({ seed, violations }) {
  const firsts = violations.filter(
    ({ promise }, at) => violations.findIndex((each) => each.promise === promise) === at,
  );
  for (const { promise, what, time } of firsts) console.log(`Seed ${seed} breaks "${promise}" at ${time} ms: ${what}`);
}

function printTrace({ time, name, text, details }) {
  const shown = details.map((each) =>
    each instanceof Uint8Array ? `${each.length} bytes` : typeof each === 'string' ? each : JSON.stringify(each),
  );
  const line = [text.replace(/\s+/g, ' '), ...shown.flatMap((each) => each?.slice(0, MAX_DETAIL_CHARS) ?? [])];
  console.log(`${time.toFixed(3).padStart(10)} ${name} ${line.join(' | ')}`);
}

async function replay(file, { replay: seeds, plant }) {
  const { simulate } = await import(pathToFileURL(file));
  const results = [];
  for (const seed of seeds) {
    console.log(`Seed ${seed}`);
    const result = await simulate(seed, { onTrace: printTrace, until: plant });
    printViolations(result);
    results.push(result);
  }
  return results;
}

async function explore(file, { runs, seed, workers, failures, plant }) {
  const results = [];
  let [next, done, failed] = [seed, 0, 0];
  let isOver = false;
  process.once('SIGINT', () => {
    isOver = true;
  });
  const work = async () => {
    const worker = fork(new URL('worker.js', import.meta.url), [file], { execArgv: WORKER_FLAGS });
    const death = once(worker, 'exit');
    while (!isOver && done < runs && failed < failures) {
      const own = next++;
      worker.send({ seed: own, until: plant });
      const [result] = await Promise.race([once(worker, 'message'), death]);
      if (!result?.violations) throw new Error(`Seed ${own} ended its process.`);
      results.push(result);
      printViolations(result);
      if (result.violations.length > 0 && !plant) failed++;
      if (result.violations.some(({ promise }) => promise === plant)) isOver = true;
      if (Math.floor((done + result.runs) / 10_000) > Math.floor(done / 10_000))
        console.log(`${done + result.runs} runs`);
      done += result.runs;
    }
    worker.kill();
  };
  await Promise.all(Array.from({ length: workers }, work));
  return results;
}

function report(results, { seed, workers }) {
  const total = (amount) => results.reduce((sum, result) => sum + amount(result), 0);
  const number = (amount) => Math.round(amount).toLocaleString('en');
  for (const [key, title] of Object.entries({
    faults: 'Faults',
    work: 'Work',
    endings: 'Endings of the runs that were not deleted',
  })) {
    console.log(`\n${title}`);
    for (const name of [...new Set(results.flatMap((result) => Object.keys(result[key])))].sort())
      console.log(`${number(total((result) => result[key][name] ?? 0)).padStart(10)}  ${name}`);
  }
  console.log('\nSeeds that break each promise');
  for (const [name, words] of Object.entries(PROMISES))
    console.log(
      `${number(total(({ violations }) => violations.some(({ promise }) => promise === name))).padStart(10)}  ${name}: ${words}`,
    );
  console.log(
    `\n${number(total(({ runs }) => runs))} runs in seeds ${seed} to ${seed + results.length - 1}, with ${number(total(({ events }) => events))} events`,
    `and ${number(total(({ ms }) => ms) / 60_000)} simulated minutes.`,
    `It took ${number(performance.now() / 1000)} s with --workers ${workers}, and ${number(total(({ cpuMs }) => cpuMs) / 1000)} s of CPU.`,
  );
}

let options;
try {
  options = optionsOf(process.argv.slice(2));
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
const file = await save(await bundle(options.plant ? [PLANTS[options.plant]] : []));
const results = await (options.replay ? replay : explore)(file, options);
const failure = results.find(({ violations }) => violations.length > 0);
if (!options.replay) {
  report(results, options);
  if (failure)
    console.log(
      `To see why: npm run simulate -- --replay ${failure.seed}${options.plant ? ` --plant ${options.plant}` : ''}`,
    );
}
process.exitCode = failure ? 1 : 0;
