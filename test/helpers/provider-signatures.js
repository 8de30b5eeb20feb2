import { createHash } from 'node:crypto';

const digest = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);

/** Like Claude's, this signature covers the thinking and everything that came before it. */
export function signThinking(thinking, { system, tools, messages }) {
  const said = messages.map(({ role, content }) => [
    role,
    [content].flat().filter((block) => block.type !== 'thinking'),
  ]);
  return `signed.${digest([thinking, system, tools, said])}`;
}

export const sealReasoning = (summary) => `sealed.${digest(summary)}`;
