import { describe, expect, test } from 'vitest';
import { scenarios, useSuite } from '../conformance/suite.js';
import { browse, finish, SIGN_IN_ENV } from '../helpers/mcp/oauth.js';
import { resultsIn } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

// Each scenario is a run on a whole server. The test plays only the model, and the owner with a browser.

const SCENARIOS = scenarios();
const LATEST = '2026-07-28';
const KEY = 'k'.repeat(32);

const alias = (name) => `suite__${name}`;

const readSkill = () => [
  call(alias('read_skill'), { uri: 'skill://pdf-processing/SKILL.md', file: 'references/FORMS.md' }),
];

const SPOILT_SKILLS = ['digest', 'size', 'frontmatter'].map((what) => `sep-2640-client-verify-${what}`);

/** What the model calls, where that is not each tool that it is offered, with the least that it takes. */
const CALLS = {
  tools_call: () => [call(alias('add_numbers'), { a: 2, b: 3 })],
  'http-custom-headers': ({ toolCalls }) => toolCalls.map((each) => call(alias(each.name), each.arguments)),
  'sep-2640-client-no-prefetch': () => [call(alias('list_skills'))],
  ...Object.fromEntries(SPOILT_SKILLS.map((name) => [name, readSkill])),
  // The schema as the server holds it. A model is sent what its provider can take of that.
  'json-schema-2020-12-preservation': async (_, api) => {
    const { parameters } = (await api.get('/tools')).data.find(({ name }) => name === 'suite.json_schema_2020_12_tool');
    return [call(alias('json_schema_echo'), { schema: parameters })];
  },
};

const credentials = (context) => ({ clientId: context.client_id, clientSecret: context.client_secret });

/** What the operator writes in `oauth`, where `{}` is not enough. */
const OAUTH = {
  'auth/basic-cimd': () => ({ clientMetadataUrl: 'https://conformance-test.local/client-metadata.json' }),
  'auth/pre-registration': (context) => ({ ...credentials(context), issuer: context.issuer }),
  'auth/client-credentials-basic': (context) => ({ grant: 'client_credentials', ...credentials(context) }),
  'auth/client-credentials-jwt': ({ client_id: clientId, private_key_pem: privateKey }) => ({
    grant: 'client_credentials',
    clientId,
    privateKey,
  }),
  'auth/wif-jwt-bearer': (context) => ({ grant: 'jwt_bearer', ...credentials(context), assertion: context.valid_jwt }),
  'auth/enterprise-managed-authorization': (context) => ({
    grant: 'token_exchange',
    ...credentials(context),
    identityProvider: {
      tokenUrl: context.idp_token_endpoint,
      clientId: context.idp_client_id,
      idToken: () => context.idp_id_token,
    },
  }),
};

/** The suite sees only requests, so results are checked here. All calls must succeed but these, which must say why. */
const REFUSED = {
  // Its server only lists.
  'json-schema-ref-no-deref': /Method not found/,
  ...Object.fromEntries(SPOILT_SKILLS.map((name) => [name, /is not what the server listed/])),
  'auth/scope-retry-limit': /for want of the scope "mcp:admin"/,
  'auth/resource-mismatch': /is for another resource/,
  'auth/metadata-issuer-mismatch': /Issuer mismatch/,
  'auth/iss-supported-missing': /Issuer mismatch/,
  'auth/iss-wrong-issuer': /Issuer mismatch/,
  'auth/iss-unexpected': /Issuer mismatch/,
  'auth/iss-normalized': /Issuer mismatch/,
};

const leastFor = ({ required = [] }) =>
  Object.fromEntries(required.map((name) => [name, name === 'uri' ? 'file:///a.txt' : 'a']));

function modelFor(planned) {
  const called = new Set();
  return ({ body }) => {
    const wanted =
      planned ?? (body.tools ?? []).map((tool) => call(tool.function.name, leastFor(tool.function.parameters)));
    const calls = wanted.filter((each) => !called.has(each.name));
    for (const each of calls) called.add(each.name);
    return calls.length > 0 ? { calls } : { text: 'Done.' };
  };
}

/** The owner fills in only what has no default. */
function answerTo({ step_id, schema }) {
  const asked = Object.entries(schema.properties).filter(
    ([, field]) => field.type === 'boolean' && !('default' in field),
  );
  return { step_id, result: Object.fromEntries(asked.map(([key]) => [key, true])) };
}

/** Returns why the run's calls or its sign-in failed. */
async function play(name, url, context) {
  const oauth = OAUTH[name]?.(context) ?? name.startsWith('auth/');
  const { api, model } = await world([], {
    env: { ...SIGN_IN_ENV, WEB_FETCH_ALLOW: 'localhost', API_KEYS: `ann:${KEY}` },
    mcpServers: { suite: { url, oauth } },
  });
  const ann = api.with({ authorization: `Bearer ${KEY}` });
  model.script = modelFor(await CALLS[name]?.(context, ann));
  let run = await ann.chat({ tools: ['suite.*'] });
  for (let [wait] = run.pending ?? []; wait; [wait] = run.pending ?? []) {
    if (wait.kind === 'input') await ann.resume(run.run_id, { answers: [answerTo(wait)] });
    const { error } = wait.kind === 'sign_in' ? (await finish(ann, await browse(api, wait.url))).body : {};
    if (error) return api.close().then(() => [error.message]);
    run = await (await ann.follow(run.run_id)).end();
  }
  await api.close();
  return resultsIn(run.steps).flatMap(({ success, content }) => (success ? [] : content));
}

describe.each([
  ['at its own revision', [], SCENARIOS],
  [
    `again at ${LATEST}`,
    ['--spec-version', LATEST],
    SCENARIOS.filter(({ revisions }) => revisions.length > 1 && revisions.includes(LATEST)),
  ],
])('a scenario of the MCP conformance suite, %s', (_, args, chosen) => {
  const checksOf = useSuite(...args);

  test.each(chosen.map(({ name }) => name))('%s', async (name) => {
    const { checks, outcome: failures } = await checksOf(name, (url, context) => play(name, url, context));
    expect(failures).toEqual(REFUSED[name] ? [expect.stringMatching(REFUSED[name])] : []);
    const withStatus = (pattern) => checks.filter(({ status }) => pattern.test(status));
    expect(withStatus(/FAILURE|WARNING/).map((each) => `${each.id}: ${each.errorMessage ?? each.description}`)).toEqual(
      [],
    );
    expect(withStatus(/SUCCESS/).filter(({ id }) => !id.startsWith('wire-schema'))).not.toEqual([]);
  });
});
