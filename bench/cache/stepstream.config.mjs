import { NEEDS_APPROVAL, system, tools, turns } from './scenario.js';
import { vendors } from './vendors.js';

const calls = turns.flatMap(({ replies }) => replies.flatMap((reply) => reply.calls));

function priceOf({ rules: { price, lifetimes } }) {
  const [short, long] = Object.values(lifetimes);
  const { input, output, read } = price;
  return { input, output, cachedInput: read, cacheWrite: short.price, longCacheWrite: long.price };
}

export default {
  tools: tools.map((tool) => ({
    ...tool,
    approval: tool.name === NEEDS_APPROVAL,
    execute: async (args) => calls.find((call) => call.name === tool.name && call.args === JSON.stringify(args)).result,
  })),
  agents: { support: { system, tools: tools.map(({ name }) => name) } },
  models: Object.fromEntries(vendors.map((vendor) => [vendor.model, { price: priceOf(vendor) }])),
};
