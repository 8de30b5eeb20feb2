import { connect } from 'node:http2';

/** A `fetch` that speaks only HTTP/2 and trusts only this certificate. Each request has its own connection. */
export function http2Fetch(ca) {
  return (url, { method = 'GET', headers, body, signal } = {}) =>
    new Promise((resolve, reject) => {
      const { origin, pathname, search } = new URL(url);
      const session = connect(origin, { ca }).on('error', reject);
      const stream = session.request(
        { ':method': method, ':path': pathname + search, ...headers },
        { signal, endStream: body === undefined },
      );
      stream.on('error', reject).on('close', () => {
        session.close();
        reject(new Error('The stream closed without a response.'));
      });
      stream.on('response', ({ ':status': status, ...fields }) => {
        if (status === 204) stream.resume();
        const content = status === 204 ? null : ReadableStream.from(stream);
        resolve(new Response(content, { status, headers: Object.entries(fields) }));
      });
      if (body !== undefined) stream.end(body);
    });
}
