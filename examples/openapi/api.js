// A small API for the example to call. shop.yaml describes it.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const orders = [
  { id: 'A1', item: 'Kettle', status: 'shipped' },
  { id: 'A2', item: 'Teapot', status: 'open' },
];

const server = createServer(async (request, response) => {
  const answer = (status, body) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  if (request.headers['x-api-key'] !== 'example-key') return answer(401, { error: 'Wrong key' });
  const { pathname, searchParams } = new URL(request.url, 'http://shop');

  if (pathname === '/orders') {
    const wanted = searchParams.get('status');
    const found = orders.filter(({ status }) => !wanted || status === wanted);
    return answer(200, found);
  }
  const order = orders.find(({ id }) => pathname === `/orders/${id}/refund`);
  if (!order || request.method !== 'POST') return answer(404, { error: 'No such order' });
  const { reason } = await json(request).catch(() => ({}));
  return answer(200, Object.assign(order, { status: 'refunded', reason }));
});

server.listen(process.env.API_PORT ?? 4000, '127.0.0.1', () =>
  console.log(`Shop API on http://127.0.0.1:${server.address().port}`),
);
