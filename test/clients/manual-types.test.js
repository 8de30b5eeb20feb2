import { join } from 'node:path';
import { expect, test } from 'vitest';
import { needsClients, ROOT, typeErrorsInExamples, USERS_CODE } from '../helpers/manual.js';

test("the manual's examples for other clients compile under strict, with those clients", async () => {
  const examples = USERS_CODE.filter(needsClients);
  expect(examples.length).toBeGreaterThan(5);
  const installed = join(ROOT, 'test/clients');
  // CopilotKit has brought a second copy, which the guide says to avoid.
  const paths = { '@ag-ui/client': [join(installed, 'node_modules/@ag-ui/client/dist/index.d.mts')] };
  expect(await typeErrorsInExamples(examples, { installed, paths })).toBe('');
});
