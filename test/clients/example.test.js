import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { call } from '../helpers/tools.js';
import { sharedServer, startServer } from './server.js';

const scripted = sharedServer();

const ask = ({ url }) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: 'unused' }).chat.completions.create({
    model: 'chat/m',
    messages: [{ role: 'user', content: 'Hello' }],
  });

test('a client gets the answer of the scripted model', async () => {
  const server = scripted([{ text: 'Hi.' }]);
  expect((await ask(server)).choices[0].message.content).toBe('Hi.');
  expect(server.model.sent(0)).toContain('Hello');
});

test('a server that was killed comes back at the same address, with what it had stored', async () => {
  const server = await startServer([{ calls: [call('charge', { label: 'once' })] }, { text: 'Charged.' }]);
  const { run_id: runId } = await server.api.chat();
  await server.restart();
  expect((await server.api.get(`/runs/${runId}`)).status).toBe('done');
  expect(server.effects()).toEqual(['once']);
});
