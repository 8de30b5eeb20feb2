import { defineConfig } from 'vitest/config';

const STORE_SUITE = [
  'store',
  'approvals',
  'step-mode',
  'conversations',
  'cancel',
  'compaction',
  'auth',
  'limits',
  'api-document',
  'protocols/ai-sdk',
];

const project = (name, files) => ({
  test: {
    name,
    ...files,
    testTimeout: 30_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 10_000, interval: 10 } },
    // Node loads the built code itself, exactly as it does for a user.
    server: { deps: { external: [/\/dist\//] } },
  },
});

export default defineConfig({
  test: {
    projects: [
      project('main', { include: ['test/**/*.test.js'], exclude: ['test/system/**'] }),
      // Whatever depends on the store is tested again, on PostgreSQL.
      project('system:postgres', {
        include: STORE_SUITE.map((name) => `test/${name}.test.js`),
        globalSetup: 'test/support/postgres-setup.js',
      }),
      project('system', { include: ['test/system/**/*.test.js'] }),
    ],
  },
});
