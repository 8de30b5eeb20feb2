import { defineTool, toolResult } from 'stepstream';
import { z } from 'zod';
import { ARTICLES, type Shop } from './shop.ts';

const wordsOf = (text: string) => text.toLowerCase().match(/\p{L}{4,}/gu) ?? [];

export function toolsOf(shop: Shop, siteUrl: string) {
  const search = defineTool({
    name: 'help.search',
    description: 'Finds the help articles that have any of these words',
    parameters: z.object({ query: z.string() }),
    repeatable: true,
    execute({ query }) {
      const found = ARTICLES.filter(({ title, text }) =>
        wordsOf(query).some((word) => `${title} ${text}`.toLowerCase().includes(word)),
      );
      return toolResult({
        content: found.map(({ title, text }) => `${title}: ${text}`).join('\n') || 'No article has those words.',
        sources: found.map(({ slug, title }) => ({ title, url: `${siteUrl}/help/${slug}` })),
      });
    },
  });

  const list = defineTool({
    name: 'orders.list',
    description: "Lists the customer's orders",
    repeatable: true,
    execute: (_, { owner }) =>
      shop.ordersOf(owner).map(({ id, item, euros, refund }) => ({ id, item, euros, refunded: refund !== undefined })),
  });

  const refund = defineTool({
    name: 'orders.refund',
    description: 'Refunds one whole order, once staff have approved it',
    parameters: z.object({ order: z.string(), reason: z.string().max(500) }),
    approval: { role: 'staff' },
    // The key makes it safe to run again after a crash.
    repeatable: true,
    execute: ({ order }, { owner, idempotencyKey }) =>
      `Refunded ${shop.refund(owner, order, idempotencyKey).euros} euros.`,
  });

  return [search, list, refund];
}
