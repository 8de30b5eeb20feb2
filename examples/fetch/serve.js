// Stands in for whatever serves your front end.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const server = createServer(({ url }, response) => {
  const [name, type] = url === '/chat.js' ? ['chat.js', 'text/javascript'] : ['index.html', 'text/html'];
  response.writeHead(200, { 'content-type': type }).end(readFileSync(new URL(name, import.meta.url)));
});
server.listen(process.env.PORT ?? 8080, '127.0.0.1', () =>
  console.log(`Open http://localhost:${server.address().port}`),
);
