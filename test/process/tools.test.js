import { expect, test } from 'vitest';
import { runNode } from '../helpers/process.js';

test('a busy worker does not keep the process alive', () => {
  const script = `
    import { runJavascript } from '${new URL('../../dist/tools/builtin/javascript/tool.js', import.meta.url)}';
    runJavascript({ JAVASCRIPT_TIMEOUT_MS: '600000' }).execute({ code: 'for (;;);' }, new AbortController());
    setTimeout(() => {}, 500);`;
  expect(runNode('--input-type=module', '--eval', script)).toMatchObject({ status: 0, stderr: '' });
});
