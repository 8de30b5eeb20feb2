// Stepstream's usual tools, and whatever more a scaling case asks for through the environment.
import usual from './stepstream.config.mjs';
import { spareTool } from './tools.js';

const { SPARE_TOOLS = 0, NEEDS_APPROVAL, PROMPT_TOOL_CALLING, OPENAI_BASE_URL } = process.env;

export default {
  tools: [...usual.tools, ...Array.from({ length: Number(SPARE_TOOLS) }, (_, index) => spareTool(index))],
  toolPolicy: NEEDS_APPROVAL ? { [NEEDS_APPROVAL]: { approval: true } } : {},
  providers: PROMPT_TOOL_CALLING ? { prompted: { api: 'chat', baseUrl: OPENAI_BASE_URL, toolCalling: 'prompt' } } : {},
};
