import { onTestFinished } from 'vitest';
import { createProviders } from '../../providers/index.ts';
import { networkFor } from './network.js';
import { startScriptedProvider } from './scripted-provider.js';

export const KEY = 'test-key-0123456789';
export const IMAGE = { type: 'image_url', image_url: { url: 'data:image/jpg;base64,AAAA' } };
export const PDF = { type: 'file', file: { filename: 'a.pdf', file_data: 'data:application/pdf;base64,BBBB' } };

export const tool = (name, parameters = { type: 'object' }) => ({ name, description: name, parameters });
export const user = (text, ...media) => ({ role: 'user', parts: [{ type: 'text', text }, ...media] });
export const result = (callId, text = 'done', media = []) => ({ role: 'tool', callId, text, media });

export function assistant(text, ...callIds) {
  return { role: 'assistant', text, calls: callIds.map((id) => ({ id, name: 'work', arguments: '{}' })) };
}

export async function startModel(script) {
  const model = await startScriptedProvider(script);
  onTestFinished(model.close);
  return model;
}

export function providersFor(env, config = {}, warn = undefined) {
  return createProviders(env, config, networkFor(env).modelDispatcher, warn).providers;
}

/** `kind` is a dialect or a vendor's name. */
export function providerAt(kind, url) {
  const api = ['chat', 'responses'].includes(kind) ? kind : undefined;
  const [provider] = providersFor({}, { [kind]: { api, baseUrl: `${url}/v1`, apiKey: KEY } });
  return { provider, ask: (request) => ask(provider, request) };
}

/** Such a provider in front of a scripted model. */
export async function connect(kind, script) {
  const model = await startModel(script);
  return { model, ...providerAt(kind, model.url), lastBody: () => model.requests.at(-1).body };
}

/** Starts a call. `heard` fills as the answer arrives. */
export function start(provider, request, signal = new AbortController().signal) {
  const heard = { thinking: '', text: '', calls: [], hosted: [], cited: [], ignored: [], signsOfLife: 0 };
  const sink = {
    thinking(delta) {
      heard.thinking += delta;
    },
    text(delta) {
      heard.text += delta;
    },
    openCall: (id, name) => heard.calls.push({ id, name, arguments: '' }) - 1,
    callArguments(call, delta) {
      (call < 0 ? heard.hosted[-call - 1] : heard.calls[call]).arguments += delta;
    },
    openHostedCall: (id, name) => -heard.hosted.push({ id, name, arguments: '' }),
    hostedResult: (id, found) => Object.assign(heard.hosted.find((call) => call.id === id) ?? {}, found),
    cite: (source) => heard.cited.push(source),
    usage: (counts, final) => Object.assign(heard, { usage: { ...counts, final } }),
    requestId: (requestId) => Object.assign(heard, { requestId }),
    settingIgnored: (setting) => heard.ignored.push(setting),
    alive: () => heard.signsOfLife++,
  };
  const whole = { model: 'm', messages: [user('Go')], tools: [], toolChoice: 'auto', ...request };
  return { heard, outcome: provider.call(whole, sink, signal) };
}

export async function ask(provider, request) {
  const { heard, outcome } = start(provider, request);
  return Object.assign(heard, await outcome);
}

/** An answer and the results of its calls as history, after a round trip through storage. */
export function asHistory({ text, calls, state }) {
  const message = JSON.parse(JSON.stringify({ role: 'assistant', text, calls, state }));
  return [message, ...calls.map((call) => result(call.id))];
}
