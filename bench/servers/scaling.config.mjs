// Stepstream's usual tools, and whatever more a scaling case asks for through the environment.
import usual from './stepstream.config.mjs';
import { apiTool, spareTool } from './tools.js';

const {
  SPARE_TOOLS = 0,
  DEFERRED_TOOLS = 0,
  NEEDS_APPROVAL,
  DEFERS,
  PROMPT_TOOL_CALLING,
  OPENAI_BASE_URL,
} = process.env;

const toolsOf = (count, toolAt) => Array.from({ length: Number(count) }, (_, index) => toolAt(index));
const deferred = (index) => ({ ...apiTool(index), deferred: true });
const leaveToCallback = (_, { callbackToken, defer }) => callbackToken && defer();

export default {
  tools: [
    ...usual.tools.map((tool) => (tool.name === DEFERS ? { ...tool, execute: leaveToCallback } : tool)),
    ...toolsOf(SPARE_TOOLS, spareTool),
    ...toolsOf(DEFERRED_TOOLS, deferred),
  ],
  agents: { lead: { tools: [], delegates: ['worker'] }, worker: { tools: [] } },
  toolPolicy: NEEDS_APPROVAL ? { [NEEDS_APPROVAL]: { approval: true } } : {},
  providers: PROMPT_TOOL_CALLING ? { prompted: { api: 'chat', baseUrl: OPENAI_BASE_URL, toolCalling: 'prompt' } } : {},
};
