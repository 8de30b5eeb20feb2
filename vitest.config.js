import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { runFromSource } from './test/helpers/run-from-source.js';

/** Whatever depends on the store is tested again, on PostgreSQL. */
const STORE_SUITE = [
  'test/src/store/store.test.js',
  'test/app/mounting.test.js',
  'test/src/hooks/before-run.test.js',
  'test/src/{service,files}/*.test.js',
  'test/src/worker/{memory,strays,take-over,webhooks}.test.js',
  'test/src/loop/{compaction,filters}.test.js',
  'test/src/policy/{limits,ruling}.test.js',
  'test/src/live/read-right.test.js',
  'test/routes/{auth,openapi}.test.js',
  'test/routes/admin/{attention,model-calls,runs}.test.js',
  'test/routes/protocols/{ai-sdk,races,retries}.test.js',
  'test/routes/protocols/responses/{stored,streams}.test.js',
];

const BUILD = 'test/helpers/build-setup.js';

/** Some clients report to their makers unless they are told not to. */
const NO_TELEMETRY = {
  COPILOTKIT_TELEMETRY_DISABLED: 'true',
  DO_NOT_TRACK: '1',
  LANGCHAIN_TRACING_V2: 'false',
  LANGSMITH_TRACING: 'false',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
};

const project = (name, options) => ({
  plugins: [runFromSource(name)],
  test: {
    name,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 30_000, interval: 10 } },
    // Loading the server takes longer than most files' tests, so the files in one worker share it.
    isolate: false,
    ...options,
  },
});

export default defineConfig({
  test: {
    // Tests spend part of their time waiting for sockets and processes.
    maxWorkers: availableParallelism() + 1,
    projects: [
      project('source', { include: ['test/**/*.test.js'], exclude: ['test/{process,system,clients,conformance}/**'] }),
      project('process', { include: ['test/process/*.test.js'], globalSetup: BUILD }),
      project('system', { include: ['test/system/*.test.js'], globalSetup: BUILD }),
      project('system:postgres', { include: STORE_SUITE, globalSetup: 'test/helpers/postgres-setup.js' }),
      project('clients', { include: ['test/clients/*.test.js'], globalSetup: BUILD, env: NO_TELEMETRY }),
    ],
  },
});
