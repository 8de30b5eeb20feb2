import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { resultsIn } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { upstream } from '../helpers/web-server.js';
import { world } from '../helpers/world.js';

const GITHUB = fileURLToPath(new URL('../../.cache/github-openapi-24.0.0.json', import.meta.url));

const requestsIn = (name) =>
  Object.entries(JSON.parse(readFileSync(new URL(`../fixtures/tool-search/${name}.json`, import.meta.url))).requests);

/** A server with all of GitHub's API, and no policy. `ask` has the model make calls, and gives their results. */
async function github(baseUrl = 'http://127.0.0.1:1') {
  if (!existsSync(GITHUB)) throw new Error("GitHub's OpenAPI document is missing. Run .ci/install-github-openapi.");
  const { api, model } = await world([], { openapi: { github: { spec: GITHUB, baseUrl } } });
  await expect.poll(async () => (await api.get('/tools')).data.length, { interval: 500 }).toBeGreaterThan(1200);
  async function ask(calls) {
    model.script = ({ body }) => (body.messages.at(-1).role === 'tool' ? { text: 'ok' } : { calls });
    return resultsIn((await api.chat({ tools: ['github.*'] })).steps);
  }
  return { ask, api, model };
}

const find = (query) => call('find_tools', { query });
const toolsIn = ({ content }) => content.match(/^\{.*/gm)?.map((line) => JSON.parse(line)) ?? [];

test("the right one of GitHub's tools is in the first five for most plain requests", async () => {
  const { ask } = await github();
  const scores = {};
  for (const name of ['tuning', 'tuning-more', 'held-out']) {
    const requests = requestsIn(name);
    const found = (await ask(requests.map(([query]) => find(query)))).map(toolsIn);
    expect(Math.max(...found.map(({ length }) => length))).toBe(5);
    scores[name] = requests.filter(([, id], at) => found[at].some((tool) => tool.name === `github.${id}`)).length;
  }
  console.log('In the first five:', scores);
  expect(scores.tuning).toBeGreaterThanOrEqual(45);
  expect(scores['tuning-more']).toBeGreaterThanOrEqual(138);
  expect(scores['held-out']).toBeGreaterThanOrEqual(29);
});

test('every one of them is found by its name, in a result of bounded size that has what a call needs', async () => {
  const { ask, api } = await github();
  const tools = (await api.get('/tools')).data.filter(({ name }) => name.startsWith('github.'));
  for (let from = 0; from < tools.length; from += 100) {
    const some = tools.slice(from, from + 100);
    for (const [at, result] of (await ask(some.map(({ name }) => find(name)))).entries()) {
      const [{ name, parameters }] = toolsIn(result);
      const outline = ({ properties, required }) => [Object.keys(properties).sort(), required];
      expect([name, outline(parameters)]).toEqual([some[at].name, outline(some[at].parameters)]);
      expect(result.content.length).toBeLessThan(22_000);
    }
  }
});

test('one that is found can be called, from a prompt of a few hundred tokens', async () => {
  const server = await upstream((_, response) => response.end('{"number":1}'));
  const { ask, model } = await github(server.url);
  const args = { owner: 'o', repo: 'r', body: { title: 'Broken' } };
  const [result] = await ask([call('use_tool', { name: 'github.issues/create', arguments: args })]);
  expect(result).toMatchObject({ name: 'github.issues/create', success: true });
  expect(server.requests).toMatchObject([{ method: 'POST', url: '/repos/o/r/issues' }]);
  expect(model.sent(0).length).toBeLessThan(2500);
});
