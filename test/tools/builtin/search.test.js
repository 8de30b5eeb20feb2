import { expect, test } from 'vitest';
import { withTool } from '../../helpers/tool-calls.js';
import { answer, json, redirect, site } from '../../helpers/web-server.js';

const KEY = 'BSA-test-key-0123456789';

async function brave(handler) {
  const service = await site({ '/v1/web/search': handler });
  const { use } = await withTool('web_search', { BRAVE_API_KEY: KEY, BRAVE_BASE_URL: `${service.url}/v1` });
  return { service, use };
}

async function searxng(handler) {
  const service = await site({ '/searx/search': handler });
  const { use } = await withTool('web_search', { SEARXNG_URL: `${service.url.replace('//', '//me:p%40ss@')}/searx/` });
  return { service, use };
}

test('SearXNG gets the query as data, and its results are listed', async () => {
  const results = [
    { url: 'https://a.example/', title: 'A', content: 'About\n a', publishedDate: '2026-01-02' },
    { title: 'No address' },
    { url: 'https://b.example/', title: 'B', publishedDate: null },
    { url: 'https://c.example/', title: 'C' },
  ];
  const { service, use } = await searxng(json({ results }));
  const query = 'thé &format=csv #x';
  const { content } = await use({ query, count: 2 });
  expect(content).toBe('A\nhttps://a.example/\n2026-01-02\nAbout a\n\nB\nhttps://b.example/');
  const [{ url, headers }] = service.requests;
  expect(Object.fromEntries(url.searchParams)).toEqual({ q: query, format: 'json' });
  expect(headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
});

test.each([
  [json({ results: [] }), /^Nothing was found/],
  [json({ results: [], unresponsive_engines: [['google', 'CAPTCHA']] }), /engines failed \(google: CAPTCHA\)/],
  [answer('Forbidden', 'text/html', 403), /403.*search\.formats/],
  [answer('<html>'), /not a list of results/],
  [answer(' '.repeat(3_000_000)), /over 2000000 bytes/],
])('SearXNG without results, case %#', async (handler, message) => {
  const { use } = await searxng(handler);
  expect((await use({ query: 'tea' })).content).toMatch(message);
});

test("SearXNG's answers and infoboxes come before the results, and take none of their places", async () => {
  const { use } = await searxng(
    json({
      results: [{ url: 'https://a.example/' }],
      answers: [{ answer: '2 l = 2000 ml', url: null }, { translations: [] }, 'As older versions write it'],
      infoboxes: [{ infobox: 'Tea', id: 'https://wiki.example/Tea', content: 'A drink' }],
    }),
  );
  expect((await use({ query: 'tea', count: 1 })).content.split('\n\n')).toEqual([
    'Answer: 2 l = 2000 ml',
    'Answer: As older versions write it',
    'Tea\nhttps://wiki.example/Tea\nA drink',
    'https://a.example/',
  ]);
});

test('Brave is not sent more than 50 words, and the model is told why', async () => {
  const { service, use } = await brave(json({ type: 'search' }));
  expect((await use({ query: 'tea '.repeat(50) })).success).toBe(true);
  expect((await use({ query: 'tea '.repeat(51) })).content).toBe('Brave Search: a query may have 50 words at most.');
  expect(service.requests).toHaveLength(1);
});

test('Brave gets the key in a header, and the model never sees it', async () => {
  const results = [{ url: 'https://a.example/', title: 'A', description: `Echo ${KEY}`, age: '2 days ago' }];
  const { service, use } = await brave(json({ type: 'search', web: { results } }));
  expect((await use({ query: 'tea' })).content).toBe('A\nhttps://a.example/\n2 days ago\nEcho [secret]');
  const [{ url, headers }] = service.requests;
  expect([url.search, headers['x-subscription-token']]).toEqual(['?q=tea&count=8&text_decorations=false', KEY]);
});

test.each([
  [json({ type: 'search' }), 'Nothing was found.'],
  [json({ error: `${KEY} is invalid` }, 422), 'Brave Search: it answered 422. Check BRAVE_API_KEY.'],
  [redirect('/elsewhere'), 'Brave Search: it answered 302.'],
])('Brave without results, case %#', async (handler, content) => {
  const { use, service } = await brave(handler);
  expect((await use({ query: 'tea' })).content).toBe(content);
  expect(service.requests).toHaveLength(1);
});
