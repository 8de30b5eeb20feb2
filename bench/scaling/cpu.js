// How the CPU time of a run grows with its parts.
import { get } from '../harness/client.js';
import { cpuPerRun } from '../harness/measurements.js';
import { textOf } from '../provider/script.js';
import { apiTool, spareTool } from '../servers/tools.js';
import { FLAT, LINEAR, rowsOf } from './trial.js';

const CLIENTS = 4;
const SHORT = { deltas: 30 };
const ANSWER_SIZES = [1000, 10_000];

const WORDS_SCHEMA = {
  type: 'object',
  properties: { words: { type: 'array', items: { type: 'string' } } },
  required: ['words'],
  additionalProperties: false,
};

const spareNames = (count) => Array.from({ length: count }, (_, index) => spareTool(index).name);

const earlierMessages = (count) =>
  Array.from({ length: count }, (_, index) => ({
    role: index % 2 === 0 ? 'assistant' : 'user',
    content: `${index}:${textOf(SHORT)}`,
  }));

/** A case that puts `load(size)` on a process started with `env(size)`, for each of two sizes. */
const cpuCase = ({ name, title, sizes, env, load, target = LINEAR }) => ({
  name,
  async run(trial) {
    const servers = await Promise.all(sizes.map((size) => trial.start(size, env?.(size))));
    const figures = await trial.compare(servers, (server, side) =>
      cpuPerRun(server, { clients: CLIENTS, ...load(sizes[side]) }),
    );
    return rowsOf(figures, title, target);
  },
});

const iterations = {
  name: 'iterations',
  async run(trial) {
    const sizes = [10, 100];
    const servers = await Promise.all(sizes.map((size) => trial.start(size)));
    const { cpu, bytes } = await trial.compare(servers, (server, side) => costPerIteration(server, sizes[side]));
    const title = '10 and 100 iterations';
    const promptGrowth = (bytes[1] / bytes[0]).toFixed(2);
    const nanosecondsPerByte = cpu.map((microseconds, side) => (microseconds * 1000) / bytes[side]);
    return [
      { title, figure: 'CPU per iteration (µs)', values: cpu, target: `≤ ${promptGrowth}, as the prompt` },
      { title, figure: 'CPU per prompt byte (ns)', values: nanosecondsPerByte, target: '≤ 1' },
    ];
  },
};

async function costPerIteration(server, count) {
  const promptBytes = async () => Number(await get(`${server.providerUrl}/prompt-bytes`));
  const runs = 800 / count;
  const load = {
    clients: CLIENTS,
    runs,
    script: { ...SHORT, toolRounds: count - 1 },
    fields: { max_iterations: count },
  };
  const before = await promptBytes();
  const [perRun] = Object.values(await cpuPerRun(server, load));
  return { cpu: perRun / count, bytes: ((await promptBytes()) - before) / runs / count };
}

const search = {
  name: 'search',
  async run(trial) {
    const sizes = [200, 2000];
    const servers = await Promise.all(sizes.map((count) => trial.start(count, { DEFERRED_TOOLS: count })));
    const { cpu } = await trial.compare(servers, (server, side) => costPerSearch(server, sizes[side]));
    return [
      { title: 'A search among 200 and 2,000 tools', figure: 'CPU per search (µs)', values: cpu, target: LINEAR },
    ];
  },
};

/** All that a run with ten searches costs is charged to them. */
async function costPerSearch(server, count) {
  const queryAt = (at) => apiTool((at * 193) % count).description.split('\n')[0];
  const searches = Array.from({ length: 10 }, (_, at) => queryAt(at));
  const load = { clients: CLIENTS, runs: 40, script: { deltas: 1, searches }, fields: { tools: ['api.*'] } };
  const [perRun] = Object.values(await cpuPerRun(server, load));
  return { cpu: perRun / searches.length };
}

const children = {
  name: 'children',
  async run(trial) {
    // A tree has room for its root and 99 more.
    const counts = [0, 10, 99];
    const servers = await Promise.all(counts.map((count) => trial.start(count)));
    const figures = await trial.compare(servers, (server, side) => {
      const count = counts[side];
      const load = { script: { ...SHORT, children: count }, fields: { agent: count ? 'lead' : 'worker' } };
      return cpuPerRun(server, { clients: CLIENTS, runs: Math.ceil(800 / (count + 1)), ...load });
    });
    const [[figure, [plain, few, many]]] = Object.entries(figures);
    return [
      { title: 'A plain run, and each further child', figure, values: [plain, (many - few) / 89], target: '≤ 1.5' },
      { title: '10 and 99 children', figure, values: [few, many], target: '≤ 9.9' },
    ];
  },
};

export const cpuCases = [
  cpuCase({
    name: 'answer',
    title: 'An answer of 1,000 and 10,000 deltas',
    sizes: ANSWER_SIZES,
    load: (deltas) => ({ runs: 40_000 / deltas, script: { deltas } }),
  }),
  cpuCase({
    name: 'schema',
    title: 'An answer of 1,000 and 10,000 deltas, under `response_schema`',
    sizes: ANSWER_SIZES,
    load: (deltas) => ({
      runs: 40_000 / deltas,
      script: { deltas, json: true },
      fields: { response_schema: WORDS_SCHEMA },
    }),
  }),
  cpuCase({
    name: 'prompt-mode',
    title: "An answer of 1,000 and 10,000 deltas, under `toolCalling: 'prompt'`",
    sizes: ANSWER_SIZES,
    env: () => ({ PROMPT_TOOL_CALLING: '1', DEFAULT_MODEL: 'prompted/scripted' }),
    load: (deltas) => ({ runs: 40_000 / deltas, script: { deltas, toolRounds: 1, callsInText: true } }),
  }),
  cpuCase({
    name: 'history',
    title: 'A history of 100 and 1,000 messages',
    sizes: [100, 1000],
    load: (count) => ({ runs: 40_000 / count, script: SHORT, history: earlierMessages(count) }),
  }),
  cpuCase({
    name: 'tool-list',
    title: '12 and 120 tools, all selected',
    sizes: [12, 120],
    env: (count) => ({ SPARE_TOOLS: count }),
    load: (count) => ({ runs: 400, script: SHORT, fields: { tools: spareNames(count) } }),
  }),
  cpuCase({
    name: 'registry',
    title: 'Five tools selected, of 5 and 500 registered',
    sizes: [5, 500],
    // Three spare tools and the usual two make five.
    env: (count) => ({ SPARE_TOOLS: count - 2, BUILTIN_TOOLS: '' }),
    load: () => ({ runs: 600, script: SHORT, fields: { tools: ['get_weather', 'get_order', ...spareNames(3)] } }),
    target: FLAT,
  }),
  cpuCase({
    name: 'deferred',
    title: '5 and 2,000 deferred tools, all selected',
    sizes: [5, 2000],
    env: (count) => ({ DEFERRED_TOOLS: count }),
    load: () => ({ runs: 600, script: SHORT, fields: { tools: ['*'] } }),
    target: FLAT,
  }),
  search,
  children,
  iterations,
];
