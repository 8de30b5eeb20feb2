import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Tools that note each start in a file, which outlives the process: `charge`, and the repeatable `look`. */
export function effectTools(file, work = ({ ms = 0 }) => sleep(ms)) {
  const execute = async (args, context) => {
    appendFileSync(file, `${JSON.stringify({ label: args.label, key: context.idempotencyKey })}\n`);
    await work(args, context);
    return `did ${args.label}`;
  };
  const tool = (name, more) => ({ name, parameters: { type: 'object' }, execute, ...more });
  return [tool('charge'), tool('look', { repeatable: true }), tool('gated', { approval: true })];
}

export function effectsIn(file) {
  return existsSync(file)
    ? readFileSync(file, 'utf8')
        .split('\n')
        // Whatever follows the last line break is still being written.
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];
}

/** For `installation`: the same tools, in a server process. */
export const WITH_EFFECT_TOOLS = {
  prelude: `import { effectTools } from '${import.meta.url}';`,
  config: `tools: effectTools('effects.log')`,
};
