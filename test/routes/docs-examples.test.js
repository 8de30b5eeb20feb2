import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect, test } from 'vitest';
import { exampleRequest, exampleResponse } from '../../routes/openapi/examples.ts';
import { eventsOf, sampleOf } from '../../routes/openapi/samples.ts';
import { folder, world } from '../helpers/world.js';

const KEY = 'a'.repeat(32);

async function documented() {
  const { api } = await world([], { env: { DEFAULT_MODEL: 'demo/echo', API_KEYS: `ann:${KEY}` } });
  const { paths, components } = await api.get('/openapi.json');
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  );
  return { api, routes, components, named: components.schemas };
}

test('every example body and response fits its schema', async () => {
  const { routes, components, named } = await documented();
  const ajv = addFormats(new Ajv({ strict: false, inlineRefs: false })).addSchema({ components }, 'api');
  const schemas = routes.flatMap(({ requestBody, responses }) =>
    [requestBody, Object.values(responses)[0]].map((each) => each?.content?.['application/json']?.schema.$ref),
  );
  const samples = [
    ...[...new Set(schemas)].filter(Boolean).map(($ref) => [$ref, sampleOf({ $ref }, named)]),
    ...eventsOf('/chat', named).map((event) => ['#/components/schemas/RunEvent', event]),
  ];
  const misfits = samples.flatMap(([$ref, sample]) =>
    ajv.validate(`api${$ref}`, sample) ? [] : $ref + ajv.errorsText(),
  );
  expect(samples.length).toBeGreaterThan(30);
  expect(misfits).toEqual([]);
});

test('the example commands run, and print events of the kinds that their examples have', async () => {
  const { api, routes, named } = await documented();
  const cwd = folder({ 'stock.csv': 'fruit,count\nquince,4\n' });
  const kindsIn = (text) => text.match(/^event: .*|^data: \{"type":"[\w-]+"|"object": ?"[\w.]+"|stock\.csv/gm);
  for (const path of ['/chat', '/files', '/v1/chat/completions', '/v1/responses', '/ai-sdk/chat', '/ag-ui']) {
    const route = routes.find((each) => each.path === path && each.method === 'post');
    const command = `${exampleRequest(route, named).replace('http://localhost:3000', api.url)} --fail --noproxy '*'`;
    const { stdout } = await promisify(execFile)('sh', ['-c', command], { cwd, env: { PATH: process.env.PATH, KEY } });
    const promised = kindsIn(exampleResponse(route, named).replaceAll('": ', '":'));
    expect(kindsIn(stdout), path).toEqual(expect.arrayContaining(promised));
  }
});
