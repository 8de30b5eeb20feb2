import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { folder, scriptedModel, serve } from './world.js';

export const BAD = 'zebrafish';

const OBSERVERS = ['onRunStart', 'onModelCall', 'onToolCall', 'onIteration', 'onPause', 'onRunEnd'];

export const user = (content) => ({ role: 'user', content });

/** For each protocol, the path and the body of a request with this history of plain messages. */
export const PROTOCOLS = {
  '/chat': (messages) => ({ messages, agent: 'helper' }),
  '/v1/chat/completions': (messages) => ({ model: 'helper', messages, stream: true }),
  '/v1/responses': (input) => ({ model: 'helper', input, stream: true }),
  '/ai-sdk/chat': (messages) => ({
    id: 'chat',
    agent: 'helper',
    messages: messages.map(({ role, content }, at) => ({
      id: `m${at}`,
      role,
      parts: [{ type: 'text', text: content }],
    })),
  }),
  '/ag-ui': (messages) => ({
    threadId: 'thread',
    runId: `run${messages.length}`,
    forwardedProps: { agent: 'helper' },
    messages: messages.map((message, at) => ({ id: `m${at}`, ...message })),
  }),
};

/** A server with the agent `helper`, and a view of all that it leaves: on disk, in its log and with observers. */
export async function watchedWorld(script, { hooks, env, ...config } = {}) {
  const path = folder();
  const lines = [];
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((line, done) => {
    lines.push(String(line));
    done?.();
    return true;
  });
  onTestFinished(() => write.mockRestore());
  const observed = [];
  const observers = Object.fromEntries(OBSERVERS.map((hook) => [hook, (event) => observed.push({ hook, ...event })]));
  const model = await scriptedModel(script);
  const start = (more) =>
    serve(model, {
      agents: { helper: {} },
      hooks: { ...observers, ...hooks },
      env: { DATABASE_URL: `sqlite:${join(path, 'db')}`, LOG_LEVEL: 'debug', ...env },
      ...config,
      ...more,
    });
  const disk = () => readdirSync(path).map((name) => readFileSync(join(path, name), 'latin1'));
  return {
    model,
    api: await start(),
    /** Another node on the same database. */
    start,
    observed,
    logged: (message) => lines.flatMap((line) => (line.includes(`"msg":"${message}"`) ? JSON.parse(line) : [])),
    /** The places that have this text. */
    placesOf(text) {
      const places = { disk: disk(), log: lines, observers: observed, model: model.requests.map(({ body }) => body) };
      return Object.keys(places).filter((place) => JSON.stringify(places[place]).includes(text));
    },
  };
}
