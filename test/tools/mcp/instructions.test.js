import { McpServer } from '@modelcontextprotocol/server';
import { expect, test } from 'vitest';
import { text } from '../../helpers/mcp/handler.js';
import { mcpWorld, node, realServer } from '../../helpers/mcp/index.js';
import { serveWithSdk } from '../../helpers/mcp/real-servers.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { call } from '../../helpers/tools.js';
import { scriptedModel, serve } from '../../helpers/world.js';

test("server-everything's instructions reach a model only with its tools", async () => {
  const { api, model, untilListed } = await mcpWorld({ all: node(realServer('everything')) });
  await untilListed('all.echo');
  await api.chat({ tools: ['all.echo', 'all.get-sum'], system: 'Be kind.' });
  expect(model.requests[0].body.messages[0].content).toMatch(
    /^Be kind.\s+The MCP server "all" says.*Everything Server/s,
  );
  expect(model.sent(0).split('The MCP server')).toHaveLength(2);
  await api.chat({ tools: ['calculator'] });
  expect(model.sent(1)).not.toContain('MCP server');
});

/** Each start of a node finds the server with other instructions. */
async function changing(script) {
  let instructions;
  const { url } = await serveWithSdk(() => {
    const server = new McpServer({ name: 'shop', version: '1' }, { instructions });
    server.registerTool('buy', {}, () => text('bought'));
    return server;
  });
  const model = await scriptedModel(script);
  const options = {
    mcpServers: { shop: { url } },
    toolPolicy: { 'shop.*': { approval: true } },
    env: { DATABASE_URL: await lastingDatabase() },
  };
  const startWith = (words) => {
    instructions = words;
    return serve(model, options);
  };
  const messages = (n) => model.requests[n].body.messages;
  const goesOn = (n) => expect(messages(n).slice(0, messages(n - 1).length)).toEqual(messages(n - 1));
  return { model, startWith, goesOn };
}

test('they are bounded, and stay the same through a run', async () => {
  const { model, startWith, goesOn } = await changing([{ calls: [call('shop__buy')] }, { text: 'ok' }]);
  const { run_id } = await (await startWith('Old. '.repeat(10_000))).chat();
  await (await startWith('New.')).resume(run_id, { answers: [{ step_id: 'step-0', approve: true }] });
  expect(model.sent(0)).toContain('the first 8000 of');
  goesOn(1);
  expect(model.sent(1)).not.toContain('New.');
});

test('a conversation is told them once, and again at its end when they change', async () => {
  const { model, startWith, goesOn } = await changing([{ text: 'ok' }]);
  for (const words of ['Old.', 'Old.', 'New.', 'Old.']) await (await startWith(words)).chat({ conversation_id: 'c' });
  for (const n of [1, 2, 3]) goesOn(n);
  expect([1, 3].map((n) => model.sent(n).match(/Old\.|New\./g))).toEqual([['Old.'], ['Old.', 'New.', 'Old.']]);
});

test('those of deferred tools come with a search that finds one, unless the prompt has them', async () => {
  const script = [{ calls: [call('find_tools', { query: 'echo' })] }, { text: 'ok' }];
  const told = async (toolPolicy) => {
    const { api, model, untilListed } = await mcpWorld({ all: node(realServer('everything')) }, { toolPolicy });
    await untilListed('all.echo');
    model.script = script;
    await api.chat({ tools: ['all.*'] });
    return [0, 1].map((n) => model.sent(n).split('says this about its tools').length - 1);
  };
  expect(await told({ 'all.*': { deferred: true } })).toEqual([0, 1]);
  expect(await told({ 'all.*': { deferred: true }, 'all.get-sum': { deferred: false } })).toEqual([1, 1]);
});
