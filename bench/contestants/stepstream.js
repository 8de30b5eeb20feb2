import { fileURLToPath } from 'node:url';

export const stepstream = {
  name: 'stepstream',
  title: 'Stepstream',
  entry: new URL('../../dist/app/cli.js', import.meta.url),
  env: {
    DEFAULT_MODEL: 'openai/scripted',
    RATE_LIMIT_PER_MINUTE: '0',
    MAX_RUNS_PER_NODE: '0',
    STEPSTREAM_CONFIG: fileURLToPath(new URL('../servers/stepstream.config.mjs', import.meta.url)),
  },
  dialects: {
    chat: {},
    responses: { env: { OPENAI_API: 'responses' } },
    anthropic: { env: { DEFAULT_MODEL: 'anthropic/scripted' } },
  },
  body: (messages, tools) => ({ messages, tools }),
  read(answer, event, data) {
    if (event === 'error') throw new Error(data);
    if (event === 'done') answer.finished = true;
    else readStep(answer, JSON.parse(data).step);
  },
};

function readStep(answer, step) {
  // A retry would end in the right text, but its cost is not what the workload describes.
  if (step.type === 'notice') throw new Error(`Unexpected notice: ${step.content}`);
  if (step.type !== 'text') return;
  if (step.delta !== undefined) answer.text += step.delta;
  else if (step.content.startsWith(answer.text)) answer.text = step.content;
  else throw new Error('The whole step contradicts its deltas');
}
