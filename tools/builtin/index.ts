import { ConfigError } from '../../src/support/errors.ts';
import { quote, suggestion } from '../../src/support/text.ts';
import type { Tool } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { calculator } from './calculator.ts';
import { currentTime } from './current-time.ts';

const BUILTINS = new Map([calculator, currentTime].map((tool) => [tool.name, tool]));

export function builtinTools(names: string[], _environment: ToolEnvironment): Tool[] {
  return [...new Set(names)].map((name) => {
    const tool = BUILTINS.get(name);
    if (!tool)
      throw new ConfigError(`BUILTIN_TOOLS: there is no tool ${quote(name)}.${suggestion(name, BUILTINS.keys())}`);
    return tool;
  });
}
