import { once } from 'node:events';
import { createServer } from 'node:http';

const PAGE = `<title>Tea prices</title>
<nav>Home, Shop, Contact</nav>
<table><tr><th>Tea<th>Price<tr><td>Sencha<td>4<tr><td>Gyokuro<td>7</table>`;

/** A web of one page, and a search that answers as SearXNG does. */
export async function startLocalWeb() {
  const server = createServer((request, response) => {
    if (request.url.startsWith('/search')) {
      const results = [{ title: 'Tea prices', url: `${url}/tea`, content: 'What our teas cost.' }];
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ results }));
    } else response.setHeader('content-type', 'text/html').end(PAGE);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, close: () => server.close() };
}
