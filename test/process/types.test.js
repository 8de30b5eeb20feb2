// The built package's declarations, as a user's compiler reads them.

import { expect, test } from 'vitest';
import { needsClients, typeErrorsIn, typeErrorsInExamples, USERS_CODE } from '../helpers/manual.js';

test("the manual's examples compile under strict", async () => {
  const examples = USERS_CODE.filter((example) => !needsClients(example));
  expect(examples.length).toBeGreaterThan(25);
  expect(await typeErrorsInExamples(examples)).toBe('');
});

test('an example that is wrong is named, with its line', async () => {
  const code = 'export default {\n  toolPolicy: { pay: { aproval: true } },\n};\n';
  for (const language of ['js', 'ts'])
    expect(await typeErrorsInExamples([{ page: 'a.md', line: 10, language, code }])).toMatch(/^a\.md-10\..s\(12,/);
});

// A directive that meets no error is an error itself.
const USAGE = `
import express from 'express';
import Fastify from 'fastify';
import { type CallInfo, type Config, createServer, defineConfig, defineTool, type Done } from 'stepstream';
import stepstream from 'stepstream/fastify';
import { scriptedModel, testEngine } from 'stepstream/testing';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  parameters: z.object({ amount: z.number() }),
  // @ts-expect-error The schema types an approval's arguments.
  approval: ({ args }) => args.amuont > 100,
  // @ts-expect-error And the tool's.
  execute: ({ amount }) => amount.trim(),
});

interface Payment {
  amount: number;
}
const pay = defineTool<Payment>({ name: 'pay', approval: ({ args }) => args.amount > 100, execute: ({ amount }) => amount });

// @ts-expect-error Without a schema or an annotation, an argument is unknown.
defineConfig({ tools: [{ name: 'shout', execute: ({ word }) => word.toUpperCase() }] });
// @ts-expect-error An approval is no text.
defineConfig({ toolPolicy: { pay: { approval: () => 'yes' } } });

const config: Config = defineConfig({
  tools: [refund, pay, { name: 'echo', approval: ({ args }) => !args.word, execute: ({ word }, { owner }) => [owner, word] }],
  toolPolicy: { refund: { approval: ({ args }: CallInfo<{ amount: number }>) => args.amount > 100 && { role: 'staff' } } },
  authenticate: ({ headers }) => headers.cookie && { owner: headers.cookie },
});

const engine = await testEngine({ ...config, model: scriptedModel([{ text: '{}' }]) });
const typed = await engine.chat({ message: 'Hi', response_schema: z.object({ total: z.number() }) });
(await typed.result()).output?.total.toFixed();
// @ts-expect-error The schema types the output.
(await typed.result()).output?.total.trim();
for await (const { event, data } of typed) if (event === 'done') data.output?.total.toFixed();
const done: Done = await (await engine.chat({ message: 'Hi', response_schema: { type: 'object' } })).result();

declare module 'fastify' {
  interface FastifyRequest {
    user?: { id: string };
    caller: 'a name that the host may use too';
  }
}
Fastify().register(stepstream, { prefix: '/ai', authenticate: ({ user }) => user && { owner: user.id } });
Fastify().register(stepstream, { ...config, prefix: '/ai' });
Fastify().get('/', ({ caller }): string => caller);

const server = await createServer({ authenticate: (request: express.Request) => ({ owner: request.cookies.user }) });
express().use('/ai', server.handler);
`;

test("schemas type arguments and output, and a host's own types stay its own", async () => {
  expect(await typeErrorsIn({ 'usage.ts': USAGE })).toBe('');
});
