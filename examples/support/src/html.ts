import type { FastifyReply } from 'fastify';

export const escaped = (text: string) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

export function page(reply: FastifyReply, title: string, body: string) {
  const head = `<!doctype html><html lang="en"><title>${escaped(title)}</title>`;
  return reply.type('text/html; charset=utf-8').send(`${head}<h1>${escaped(title)}</h1>${body}`);
}
