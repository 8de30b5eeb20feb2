import { appendFileSync } from 'node:fs';
import { effectTools } from '../test/helpers/effects.js';

const { MODEL_URL, EFFECTS_FILE, JOBS_FILE, WEBHOOK_URL, WEBHOOK_SECRET, SABOTAGE } = process.env;
const [charge, ...others] = effectTools(EFFECTS_FILE);

const render = {
  ...charge,
  name: 'render',
  async execute(args, context) {
    const working = charge.execute(args, context);
    appendFileSync(JOBS_FILE, `${JSON.stringify({ label: args.label, token: context.callbackToken })}\n`);
    await working;
    return context.defer();
  },
};
const tools = [charge, ...others, render];

export default {
  providers: { chat: { api: 'chat', baseUrl: `${MODEL_URL}/v1`, apiKey: 'sk-chaos-0123456789', models: ['m'] } },
  tools: SABOTAGE === 'repeat-tools' ? tools.map((tool) => ({ ...tool, repeatable: true })) : tools,
  agents: { tree: { delegates: ['branch', 'leaf'] }, branch: { delegates: ['leaf'] }, leaf: {} },
  webhooks: WEBHOOK_URL ? [{ url: WEBHOOK_URL, secret: WEBHOOK_SECRET }] : [],
};
