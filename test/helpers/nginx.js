import assert from 'node:assert/strict';
import { onTestFinished } from 'vitest';
import { Api } from './api.js';
import { freePort } from './free-port.js';
import { runNginx, runShippedNginx } from './nginx-server.js';
import { Stream } from './stream.js';

export { isListening } from './nginx-server.js';

/** Runs the real nginx with this text as its `http` block, until the test ends. */
export async function startNginx(http, port) {
  onTestFinished((await runNginx(port, () => http)).stop);
}

/** A stock `proxy_pass` in front of a server. */
export async function behindNginx(api, directives = '') {
  const port = await freePort();
  await startNginx(`server { listen 127.0.0.1:${port}; location / { proxy_pass ${api.url}; ${directives} } }`, port);
  return new Api(`http://127.0.0.1:${port}`, api.headers);
}

/** deploy/nginx.conf in front of these servers. */
export async function behindShippedNginx(...apis) {
  const nginx = await runShippedNginx(apis.map(({ url }) => url));
  onTestFinished(nginx.stop);
  return new Http2Api(nginx, apis[0].headers);
}

class Http2Api extends Api {
  constructor(nginx, headers) {
    super(nginx.url, headers);
    this.nginx = nginx;
  }

  with(headers) {
    return new Http2Api(this.nginx, { ...this.headers, ...headers });
  }

  async request(method, path, body) {
    const response = await this.send(method, path, body);
    const isJson = response.headers.get('content-type')?.includes('application/json');
    return { status: response.status, headers: response.headers, body: await response[isJson ? 'json' : 'text']() };
  }

  async stream(path, body) {
    const controller = new AbortController();
    const response = await this.send(body ? 'POST' : 'GET', path, body, controller.signal);
    if (response.status !== 200) assert.fail(`${path} answered ${response.status}: ${await response.text()}`);
    return new Stream(response, controller);
  }

  send(method, path, body, signal) {
    return this.nginx.fetch(this.url + path, { method, headers: this.headers, body: JSON.stringify(body), signal });
  }
}
