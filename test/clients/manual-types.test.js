import { join } from 'node:path';
import { expect, test } from 'vitest';
import { needsClients, ROOT, typeErrorsInExamples, USERS_CODE } from '../helpers/manual.js';

test("the manual's examples for other clients compile under strict, with those clients", async () => {
  const examples = USERS_CODE.filter(needsClients);
  expect(examples.length).toBeGreaterThan(5);
  expect(await typeErrorsInExamples(examples, join(ROOT, 'test/clients'))).toBe('');
});
