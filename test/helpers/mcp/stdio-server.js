import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { listing, note, reply, text } from './handler.js';

const EXACT = '{"id":12345678901234567891,"word":"één"}';

const send = (message) =>
  message && process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message }).replace('"EXACT"', EXACT)}\n`);

const behaviours = {
  pid: () => text(`${process.pid}`),
  say: (result) => result,
  hang: () => new Promise(() => {}),
  crash: () => process.exit(3),
  async flood() {
    for (;;) if (!process.stdout.write('x'.repeat(1 << 20))) await once(process.stdout, 'drain');
  },
  grow() {
    tools.push(listing('grown'));
    send({ method: 'notifications/tools/list_changed' });
    return text('grew');
  },
};
const annotations = { readOnlyHint: true, idempotentHint: true };
const tools = process.env.TOOLS
  ? JSON.parse(process.env.TOOLS)
  : Object.keys(behaviours).map((name) => listing(name, { annotations }));

if (process.env.STUBBORN) {
  process.on('SIGTERM', () => {});
  setTimeout(() => {}, 60_000);
}
console.log('A banner that is no JSON');
console.log('{"nor":"is this a message"}');
console.error('Hello from stderr');

createInterface(process.stdin).on('line', async (line) => {
  const message = JSON.parse(line);
  note(message.params?.name ?? message.method);
  send(await reply(message, tools, ({ name, arguments: args }) => behaviours[name]?.(args) ?? text(`ran ${name}`)));
});
