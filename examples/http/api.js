// A small API for the example to call. Each user has a token, and sees only their own notes.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const notesByToken = new Map();

const server = createServer(async (request, response) => {
  const answer = (status, body) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  const { authorization } = request.headers;
  if (!authorization) return answer(401, { error: 'No token' });
  const notes = notesByToken.get(authorization) ?? [];
  notesByToken.set(authorization, notes);

  if (request.method === 'POST' && request.url === '/notes') {
    const { text } = await json(request).catch(() => ({}));
    if (!text) return answer(400, { error: 'A note needs a text' });
    notes.push({ id: String(notes.length + 1), text });
    return answer(201, notes.at(-1));
  }
  const note = notes.find(({ id }) => request.url === `/notes/${id}`);
  return note ? answer(200, note) : answer(404, { error: 'No such note' });
});

server.listen(process.env.API_PORT ?? 4000, '127.0.0.1', () =>
  console.log(`Notes API on http://127.0.0.1:${server.address().port}`),
);
