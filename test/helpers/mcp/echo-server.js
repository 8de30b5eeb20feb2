import { createInterface } from 'node:readline';
import { listing, reply, text } from './handler.js';

// Its one tool answers with the line that called it, as it was written.
createInterface(process.stdin).on('line', async (line) => {
  const answer = await reply(JSON.parse(line), [listing('echo')], () => text(line));
  if (answer) console.log(JSON.stringify(answer));
});
