import { Stream } from './stream.js';

/** A caller of one server. */
export class Api {
  constructor(url, headers = {}) {
    this.url = url;
    this.headers = headers;
  }

  /** The same server, with more headers on every request. */
  with(headers) {
    return new Api(this.url, { ...this.headers, ...headers });
  }

  async request(method, path, body) {
    const raw = typeof body === 'string' || body instanceof Uint8Array;
    const response = await fetch(this.url + path, {
      method,
      headers: this.headers,
      body: raw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('application/json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }

  post(path, body) {
    return this.request('POST', path, body);
  }

  async get(path) {
    return (await this.request('GET', path)).body;
  }

  stream(path, body) {
    return Stream.open(this.url + path, {
      method: body ? 'POST' : 'GET',
      headers: this.headers,
      body: JSON.stringify(body),
    });
  }

  open(body = {}) {
    return this.stream('/chat', 'messages' in body ? body : { message: 'Hello', ...body });
  }

  async chat(body, expected) {
    return (await this.open(body)).end(expected);
  }

  follow(runId, lastId, query = '') {
    return this.with(lastId ? { 'last-event-id': lastId } : {}).stream(`/runs/${runId}/events${query}`);
  }

  async resume(runId, body = {}, expected = 'done') {
    return (await this.stream(`/runs/${runId}/resume`, body)).end(expected);
  }

  cancel(runId) {
    return this.post(`/runs/${runId}/cancel`);
  }
}
