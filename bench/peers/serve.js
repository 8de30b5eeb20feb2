import Fastify from 'fastify';

/** Gives `chat` each request's body and Node's own response, on the same Fastify as the bare loop. */
export async function serve(chat) {
  const app = Fastify();
  app.get('/health', async () => ({ status: 'ok' }));
  app.post('/chat', async (request, reply) => {
    await chat(request.body, reply.hijack().raw).catch((error) => {
      console.error(error);
      reply.raw.destroy();
    });
  });
  await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT) });
}

/** Begins a stream of the bare loop's events, and returns the function that sends one. */
export function openEvents(response) {
  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  return (event, data) => response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
}
