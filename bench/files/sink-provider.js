// A provider that reads nothing of a request. Parsing its files would hold up the provider of the stream that is watched.
import { createServer } from 'node:http';
import { chat } from '../provider/dialects/chat.js';

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  request.resume().on('end', () => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(
      chat.opening() + chat.text('Seen.') + chat.closing({ calls: [], tokens: { prompt: 80, completion: 1 } }),
    );
  });
}).listen({ host: '127.0.0.1', port: Number(process.env.PORT) });
