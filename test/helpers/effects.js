import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Tools that note each start in a file, which outlives the process: `charge`, and the repeatable `look`. */
export function effectTools(file) {
  const execute = async ({ label, ms = 0 }, { idempotencyKey }) => {
    appendFileSync(file, `${JSON.stringify({ label, key: idempotencyKey })}\n`);
    await sleep(ms);
    return `did ${label}`;
  };
  const tool = (name, more) => ({ name, parameters: { type: 'object' }, execute, ...more });
  return [tool('charge'), tool('look', { repeatable: true }), tool('gated', { approval: true })];
}

export function effectsIn(file) {
  return existsSync(file)
    ? readFileSync(file, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : [];
}

/** For `installation`: the same tools, in a server process. */
export const WITH_EFFECT_TOOLS = {
  prelude: `import { effectTools } from '${import.meta.url}';`,
  config: `tools: effectTools('effects.log')`,
};
