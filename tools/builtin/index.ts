import { ConfigError } from '../../src/support/errors.ts';
import { quote, suggestion } from '../../src/support/text.ts';
import type { Tool } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { calculator } from './calculator.ts';
import { currentTime } from './current-time.ts';
import { webFetch } from './fetch/tool.ts';
import { runJavascript } from './javascript/tool.ts';
import { webSearch } from './search/tool.ts';

/** Functions, so that a tool's settings are read only when it is switched on. */
const BUILTINS = new Map<string, (environment: ToolEnvironment) => Tool>([
  ['calculator', () => calculator],
  ['current_time', () => currentTime],
  ['run_javascript', ({ env }) => runJavascript(env)],
  ['web_fetch', webFetch],
  ['web_search', webSearch],
]);

export function builtinTools(names: string[], environment: ToolEnvironment): Tool[] {
  return [...new Set(names)].map((name) => {
    const create = BUILTINS.get(name);
    if (!create)
      throw new ConfigError(`BUILTIN_TOOLS: there is no tool ${quote(name)}.${suggestion(name, BUILTINS.keys())}`);
    return create(environment);
  });
}
