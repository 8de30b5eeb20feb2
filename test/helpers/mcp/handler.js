import { appendFileSync } from 'node:fs';

// A server of the 2025 era without the SDK, so that it can misbehave in ways the SDK would prevent.

export const text = (words) => ({ content: [{ type: 'text', text: words }] });
export const listing = (name, more) => ({ name, inputSchema: { type: 'object' }, ...more });

/** The reply to a message, if it has one. `call` gives a call's result. */
export async function reply({ id, method, params }, tools, call) {
  if (id === undefined) return undefined;
  const answer = (result) => ({ jsonrpc: '2.0', id, result });
  if (method === 'initialize')
    return answer({
      protocolVersion: '2025-06-18',
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: 'test', version: '1' },
    });
  if (method === 'tools/list') {
    const at = Number(params?.cursor ?? 0);
    return answer({ tools: tools.slice(at, at + 3), nextCursor: at + 3 < tools.length ? `${at + 3}` : undefined });
  }
  if (method === 'tools/call') return answer(await call(params));
  return { jsonrpc: '2.0', id, error: { code: -32601, message: 'No such method' } };
}

export function note(line) {
  if (process.env.NOTES) appendFileSync(process.env.NOTES, `${line}\n`);
}
