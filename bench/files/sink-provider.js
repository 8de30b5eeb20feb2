// A provider that reads nothing of a request. Parsing its files would hold up the provider of the stream that is watched.
import { createServer } from 'node:http';
import { closingChunks, openingChunk, textChunk } from '../provider/chunks.js';

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  request.resume().on('end', () => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(openingChunk + textChunk('Seen.') + closingChunks('stop', 1));
  });
}).listen({ host: '127.0.0.1', port: Number(process.env.PORT) });
