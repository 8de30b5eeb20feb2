import { tools } from './tools.js';

// These tools only read, so they are safe to run again after a crash.
export default { tools: tools.map((tool) => ({ ...tool, repeatable: true })) };
