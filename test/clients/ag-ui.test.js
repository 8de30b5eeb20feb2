import { HttpAgent } from '@ag-ui/client';
import { CopilotKitCore } from '@copilotkit/core';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { png } from '../helpers/documents.js';
import { BROKEN, crash, NOTES, silenceErrors, toolLoop, toolNamesAt, twoCharges } from './front-ends.js';
import { sharedServer } from './server.js';

const scripted = sharedServer();

function agentFor({ url }, content = 'Hello') {
  const agent = new HttpAgent({ url: `${url}/ag-ui`, initialMessages: [{ id: 'u1', role: 'user', content }] });
  const tokens = [];
  agent.subscribe({ onRunFinishedEvent: ({ event }) => void tokens.push(event.usage[0].totalTokens) });
  return { agent, tokens };
}

const contentsOf = ({ messages }, role) => messages.filter((each) => each.role === role).map(({ content }) => content);
const textOf = (agent) => contentsOf(agent, 'assistant').join('');

const resolved = (agent, payload) => [{ interruptId: agent.pendingInterrupts[0].id, status: 'resolved', payload }];

describe('@ag-ui/client', () => {
  test('goes through a tool loop with an edited approval and an attachment', async () => {
    const server = scripted(toolLoop());
    const document = { type: 'document', source: { type: 'data', value: NOTES.data, mimeType: NOTES.type } };
    const content = [{ type: 'text', text: 'Hello' }, document];
    const { agent, tokens } = agentFor(server, content);
    const tools = [{ name: 'locate', description: 'Finds the user', parameters: { type: 'object' } }];
    const answer = (id) => {
      const toolCallId = agent.messages.findLast(({ toolCalls }) => toolCalls).toolCalls.at(-1).id;
      agent.addMessage({ id, role: 'tool', toolCallId, content: 'Tartu' });
      return agent.runAgent({ tools });
    };
    await agent.runAgent({ tools });
    await answer('t1');
    await agent.runAgent({ tools, resume: resolved(agent, { approved: true, editedArgs: { label: 'B' } }) });
    await answer('t2');

    expect([textOf(agent), server.effects(), tokens]).toEqual(['First.Again.Done.', ['a', 'B', 'c'], [15, 15, 30, 15]]);
    const calls = agent.messages.flatMap(({ toolCalls = [] }) => toolCalls.map((made) => made.function));
    expect(calls[2]).toEqual({ name: 'gated', arguments: '{"label":"B"}' });
    expect(contentsOf(agent, 'tool')).toEqual(['did a', 'Tartu', 'did B', 'did c', 'Tartu']);
    expect([agent.messages[0].content, contentsOf(agent, 'reasoning')]).toEqual([content, ['Hm']]);
    expect(server.model.sent(4)).toContain(NOTES.text);
  });

  test('has a broken answer withdrawn and given again', async () => {
    const { agent } = agentFor(scripted(BROKEN));
    await agent.runAgent();
    expect(agent.messages.map(({ content }) => content)).toEqual(['Hello', 'First.', 'did a', 'Right', 'Whole.']);
  });

  test('runs again after a crash, and nothing is done twice', async () => {
    silenceErrors();
    const server = scripted(twoCharges());
    const { agent } = agentFor(server);
    await Promise.all([agent.runAgent().catch(() => {}), crash(server, () => textOf(agent))]);
    await agent.runAgent();
    expect([textOf(agent), contentsOf(agent, 'tool')]).toEqual(['Done.', ['did first', 'did second']]);
    expect(server.effects()).toEqual(['first', 'second']);
  });
});

describe('@copilotkit/core', () => {
  function copilotFor(server, content) {
    const { agent, tokens } = agentFor(server, content);
    return { agent, tokens, copilot: new CopilotKitCore({ agents__unsafe_dev_only: { default: agent } }) };
  }

  test('goes through a tool loop whose context and tools change, with an approval and attachments', async () => {
    const server = scripted(toolLoop('zoom'));
    const attached = { type: 'document', source: { type: 'data', value: NOTES.data, mimeType: NOTES.type } };
    const { agent, tokens, copilot } = copilotFor(server, [{ ...attached, metadata: { filename: NOTES.name } }]);
    const view = { type: 'image', source: { type: 'data', value: png().toString('base64'), mimeType: 'image/png' } };
    const page = copilot.addContext({ description: 'Page', value: 'Basket' });
    copilot.addTool({
      name: 'locate',
      parameters: z.object({}),
      handler() {
        copilot.removeContext(page);
        copilot.addContext({ description: 'Page', value: 'Map' });
        copilot.addTool({ name: 'zoom', parameters: z.object({}), handler: () => [view] });
        copilot.removeTool('locate');
        return 'Tartu';
      },
    });
    await copilot.runAgent({ agent });
    // As its useInterrupt does.
    const toolCallId = agent.pendingInterrupts[0].toolCallId;
    agent.addMessage({ id: 'answer', role: 'tool', toolCallId, content: '{"approved":true}' });
    await copilot.runAgent({ agent, resume: resolved(agent, { approved: true }) });

    const { model } = server;
    expect([textOf(agent), server.effects(), tokens]).toEqual(['First.Again.Done.', ['a', 'b', 'c'], [15, 15, 30, 15]]);
    expect(contentsOf(agent, 'tool')).toEqual(['did a', 'Tartu', 'did b', 'did c', [view]]);
    expect([0, 1].map((n) => model.sent(n).match(/Page: \w+|State/g))).toEqual([['Page: Basket'], ['Page: Map']]);
    expect([0, 1].map((n) => toolNamesAt(server, n).filter((name) => /locate|zoom/.test(name)))).toEqual([
      ['locate'],
      ['zoom'],
    ]);
    expect(model.sent(4)).toMatch(/notes\.txt.*quince, 4.*did b.*data:image\/png/);
  });

  test.each([
    ['with what it has', (agent) => agent.messages],
    ['from the question', (agent) => agent.messages.slice(0, 1)],
  ])('runs again after a crash, %s, and nothing is done twice', async (_, kept) => {
    silenceErrors();
    const server = scripted(twoCharges());
    const { agent, copilot } = copilotFor(server);
    await Promise.all([copilot.runAgent({ agent }), crash(server, () => textOf(agent))]);
    agent.setMessages(kept(agent));
    await copilot.runAgent({ agent });
    expect([textOf(agent), server.effects()]).toEqual(['Done.', ['first', 'second']]);
  });
});
