import { defineConfig } from 'vitest/config';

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
      project('system', { include: ['test/system/**/*.test.js'] }),
    ],
  },
});
