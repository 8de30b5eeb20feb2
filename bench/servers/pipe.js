// Node's floor: copies bytes between the client and the provider without reading them.
import { createServer, request as httpRequest } from 'node:http';

const completionsUrl = new URL(`${process.env.OPENAI_BASE_URL}/chat/completions`);
const headers = { 'content-type': 'application/json', authorization: `Bearer ${process.env.OPENAI_API_KEY}` };

// As long as Fastify's. Node's own 5 s closes idle sockets just as the clients reuse them.
createServer({ keepAliveTimeout: 72_000 }, (request, response) => {
  if (request.url === '/health') return response.end();
  const upstream = httpRequest(completionsUrl, { method: 'POST', headers }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode, { 'content-type': 'text/event-stream' }));
  });
  request.pipe(upstream).on('error', () => response.destroy());
}).listen(Number(process.env.PORT), '127.0.0.1');
