import { defineConfig } from 'stepstream';
import { guards } from './guards.ts';
import { memoryOf } from './memory.ts';
import type { Shop } from './shop.ts';
import { toolsOf } from './tools.ts';

export function assistantOf(shop: Shop, siteUrl: string) {
  const memory = memoryOf(shop);
  return defineConfig({
    tools: [...toolsOf(shop, siteUrl), ...memory.tools],
    hooks: guards,
    agents: {
      support: {
        description: 'Answers questions about the shop and your orders',
        system: "You are a tea shop's support. Answer from the help articles, and say so when they have no answer.",
        tools: ['help.*', 'orders.*', 'memory.*'],
        hooks: memory.hooks,
        locked: true,
        refuseRoles: ['system', 'tool'],
      },
    },
  });
}
