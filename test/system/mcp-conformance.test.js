import { describe, expect, test } from 'vitest';
import { scenarios, useSuite } from '../conformance/suite.js';
import { call } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

// Each scenario is a run on a whole server. The test plays only the model, and the owner with a browser.

const SCENARIOS = scenarios();
const LATEST = '2026-07-28';
const UNSUPPORTED = /^(sep-2640-|auth\/|elicitation-|sep-2322-|http-invalid-tool-headers)/;
const KEY = 'k'.repeat(32);

const alias = (name) => `suite__${name}`;

/** What the model calls, where that is not each tool that it is offered, without arguments. */
const CALLS = {
  tools_call: () => [call(alias('add_numbers'), { a: 2, b: 3 })],
  'http-custom-headers': ({ toolCalls }) => toolCalls.map((each) => call(alias(each.name), each.arguments)),
  // The schema as the server holds it. A model is sent what its provider can take of that.
  'json-schema-2020-12-preservation': async (_, api) => {
    const { parameters } = (await api.get('/tools')).data.find(({ name }) => name === 'suite.json_schema_2020_12_tool');
    return [call(alias('json_schema_echo'), { schema: parameters })];
  },
};

function modelFor(planned) {
  const called = new Set();
  return ({ body }) => {
    const wanted = planned ?? (body.tools ?? []).map((tool) => call(tool.function.name));
    const calls = wanted.filter((each) => !called.has(each.name));
    for (const each of calls) called.add(each.name);
    return calls.length > 0 ? { calls } : { text: 'Done.' };
  };
}

async function play(name, url, context) {
  const { api, model } = await world([], {
    env: { API_KEYS: `ann:${KEY}` },
    mcpServers: { suite: { url } },
  });
  const ann = api.with({ authorization: `Bearer ${KEY}` });
  model.script = modelFor(await CALLS[name]?.(context, ann));
  let run = await ann.chat({ tools: ['suite.*'] });
  while (run.pending?.length) {
    const [{ step_id, schema }] = run.pending;
    // The owner fills in only what has no default.
    const isAsked = ([, field]) => field.type === 'boolean' && field.default === undefined;
    const result = Object.fromEntries(
      Object.entries(schema.properties)
        .filter(isAsked)
        .map(([key]) => [key, true]),
    );
    run = await ann.resume(run.run_id, { answers: [{ step_id, result }] });
  }
  await api.close();
}

const supported = SCENARIOS.filter(({ name }) => !UNSUPPORTED.test(name));

describe.each([
  ['at its own revision', [], supported],
  [
    `again at ${LATEST}`,
    ['--spec-version', LATEST],
    supported.filter(({ revisions }) => revisions.length > 1 && revisions.includes(LATEST)),
  ],
])('a scenario of the MCP conformance suite, %s', (_, args, chosen) => {
  const checksOf = useSuite(...args);

  test.each(chosen.map(({ name }) => name))('%s', async (name) => {
    const checks = await checksOf(name, (url, context) => play(name, url, context));
    const withStatus = (pattern) => checks.filter(({ status }) => pattern.test(status));
    expect(withStatus(/FAILURE|WARNING/).map((each) => `${each.id}: ${each.errorMessage ?? each.description}`)).toEqual(
      [],
    );
    expect(withStatus(/SUCCESS/).filter(({ id }) => !id.startsWith('wire-schema'))).not.toEqual([]);
  });
});
