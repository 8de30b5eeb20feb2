import { Refusal } from '../protocol/refusal.ts';
import { ConfigError } from '../support/errors.ts';
import { matcher, quote, suggestion } from '../support/text.ts';
import type { Tool } from './tool.ts';

export class ToolRegistry {
  private readonly tools = new Map<string, Tool>();

  constructor(tools: Tool[]) {
    for (const tool of tools) {
      if (this.tools.has(tool.name)) throw new ConfigError(`Two tools are named ${quote(tool.name)}.`);
      this.tools.set(tool.name, tool);
    }
  }

  get(name: string): Tool | undefined {
    return this.tools.get(name);
  }

  list(): Tool[] {
    return [...this.tools.values()];
  }

  /** The names that a request's `tools` stand for. */
  select(patterns: readonly string[] = ['*']): string[] {
    const selected = patterns.flatMap((pattern) => {
      if (this.tools.has(pattern)) return pattern;
      const matches = [...this.tools.keys()].filter(matcher(pattern));
      if (matches.length > 0 || pattern === '*') return matches;
      throw new Refusal('unknown_tool', `Unknown tool ${quote(pattern)}.${suggestion(pattern, this.tools.keys())}`);
    });
    return [...new Set(selected)];
  }
}
