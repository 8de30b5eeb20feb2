import { effectTools } from '../test/helpers/effects.js';

const { MODEL_URL, EFFECTS_FILE, SABOTAGE } = process.env;
const tools = effectTools(EFFECTS_FILE);

export default {
  providers: { chat: { api: 'chat', baseUrl: `${MODEL_URL}/v1`, apiKey: 'sk-chaos-0123456789', models: ['m'] } },
  tools: SABOTAGE === 'repeat-tools' ? tools.map((tool) => ({ ...tool, repeatable: true })) : tools,
};
