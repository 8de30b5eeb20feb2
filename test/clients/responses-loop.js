import { expect } from 'vitest';
import { call } from '../helpers/tools.js';

// The one tool loop that every client of /v1/responses is put through.

export const AGENT = { config: `agents: { helper: { model: 'anthropic/m', tools: ['charge'] } }` };

const NOTE_TEXT = 'Pack an umbrella.';
const base64 = Buffer.from(NOTE_TEXT).toString('base64');
export const NOTE = { base64, url: `data:text/plain;base64,${base64}` };

export const ANSWER = 'Sunny everywhere.';

/** Three rounds of the client's `weather`, the first beside the server's `charge`. */
export const ROUNDS = [
  {
    thinking: 'Hm',
    text: 'Looking.',
    calls: [call('charge', { label: 'fee' }), call('weather', { city: 'Tartu' })],
  },
  { thinking: 'Next', calls: [call('weather', { city: 'Narva' }), call('weather', { city: 'Valga' })] },
  { text: 'One more.', calls: [call('weather', { city: 'Elva' })] },
  { text: ['Sunny ', 'everywhere.'] },
];

/** The model read the file, every result and its own signed thinking. Nothing ran or was counted twice. */
export async function expectWholeLoop(server, totalTokens) {
  const { model, effects, api } = server;
  expect([model.requests.length, effects(), totalTokens]).toEqual([4, ['fee'], 60]);
  for (const words of [NOTE_TEXT, '"signature"', 'did fee', 'in Tartu', 'in Narva', 'in Valga', 'in Elva'])
    expect(model.sent(3)).toContain(words);
  expect((await api.get('/runs?limit=1')).data).toMatchObject([{ status: 'done', iterations: 4 }]);
}
