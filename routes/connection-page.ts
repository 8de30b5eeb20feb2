import { createHash } from 'node:crypto';
import type { FastifyReply } from 'fastify';
import { html } from './openapi/html.ts';

// The page that a browser comes back to from a sign-in. It is served even where the chat page is not.

const STYLE = `
body { max-width: 32rem; margin: 20vh auto 0; padding: 0 1rem; font: 1rem/1.5 system-ui, sans-serif }
input, button { font: inherit; padding: 0.3rem 0.6rem }
input { display: block; box-sizing: border-box; width: 100%; margin: 0.5rem 0 }`;

/** It proves who the browser's user is with the chat page's key, as `web/state/server.ts` keeps and lends it, or asks for one. */
const SCRIPT = `
const [status, form] = [document.querySelector('p'), document.querySelector('form')];
const keyName = 'stepstream:' + new URL('..', location.href).pathname + ':key';
function recall(place) {
  try {
    return JSON.parse(window[place].getItem(keyName));
  } catch {}
}
async function finish(key) {
  try {
    const headers = key ? { authorization: 'Bearer ' + key } : {};
    const body = JSON.stringify({ url: location.href });
    const response = await fetch(location.pathname, { method: 'POST', headers, body });
    const { name, error } = await response.json();
    form.hidden = response.status !== 401 || error.details.sign_in === true;
    if (response.ok) status.textContent = 'You are signed in to ' + name + '. You can close this page.';
    else if (form.hidden) status.textContent = error.message;
    else status.textContent = key ? 'The server refused this key.' : 'To finish, show that this sign-in is yours.';
  } catch {
    status.textContent = 'The server cannot be reached. Reload this page to try again.';
  }
}
form.onsubmit = (event) => {
  event.preventDefault();
  finish(form.key.value.trim());
};
await finish(recall('sessionStorage') || recall('localStorage'));
if (!form.hidden) {
  const chatTabs = new BroadcastChannel(keyName);
  chatTabs.onmessage = ({ data }) => {
    if (!data) return;
    chatTabs.close();
    finish(data);
  };
  chatTabs.postMessage(null);
}`;

const sourceOf = (code: string) => `'sha256-${createHash('sha256').update(code).digest('base64')}'`;

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': [
    "default-src 'none'",
    `script-src ${sourceOf(SCRIPT)}`,
    `style-src ${sourceOf(STYLE)}`,
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  // The page's own address holds the code.
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

export const pageSaying = (message: string): string => `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Sign in</title>
<style>${STYLE}</style>
${html`<p role="status">${message}</p>`.text}`;

export const FINISH_SIGN_IN = `${pageSaying('Finishing your sign-in…')}
<form hidden>
<label>Your API key or token for this server<input name="key" type="password" autocomplete="off" pattern="\\s*[!-~]+\\s*" required></label>
<button>Finish</button>
</form>
<script type="module">${SCRIPT}</script>`;

export function sendPage(reply: FastifyReply, page: string): string {
  reply.headers(HEADERS);
  return page;
}
