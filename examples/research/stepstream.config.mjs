import { toolResult } from 'stepstream';
import { standIn } from './stand-in.js';

const { MODEL = 'stand-in/scripted', WEBHOOK_SECRET } = process.env;
const { SERVICES_URL = 'http://127.0.0.1:4000', PUBLIC_URL = 'http://127.0.0.1:3000' } = process.env;

const takes = (name) => ({ type: 'object', properties: { [name]: { type: 'string' } }, required: [name] });

const searchArchive = {
  name: 'archive.search',
  description: 'Asks the archive about one subject. It can take hours.',
  parameters: takes('subject'),
  async execute({ subject }, context) {
    const response = await fetch(`${SERVICES_URL}/searches`, {
      method: 'POST',
      body: JSON.stringify({ subject, notify: `${PUBLIC_URL}/callbacks?token=${context.callbackToken}` }),
      signal: context.signal,
    });
    if (!response.ok) throw new Error(`The archive answered ${response.status}.`);
    return context.defer({ timeoutMs: 6 * 3_600_000 });
  },
};

const writeReport = {
  name: 'report.write',
  description: 'Saves the report as a file',
  parameters: takes('markdown'),
  execute: ({ markdown }) =>
    toolResult({ content: 'Saved', files: [{ name: 'report.md', type: 'text/markdown', data: markdown }] }),
};

export default {
  providers: { 'stand-in': standIn },
  tools: [searchArchive, writeReport],
  agents: {
    editor: {
      model: MODEL,
      system: 'Give each subject to a researcher, all in one answer. Then save one report of what they found.',
      tools: ['report.write'],
      delegates: ['researcher'],
    },
    researcher: {
      model: MODEL,
      description: 'Looks one subject up in the archive.',
      system: 'Search the archive for your subject, and say in a sentence what it has.',
      tools: ['archive.search'],
    },
  },
  webhooks: [{ name: 'desk', url: `${SERVICES_URL}/webhooks`, secret: WEBHOOK_SECRET, events: ['run.ended'] }],
};
