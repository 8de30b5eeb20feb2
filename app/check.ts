import { pino } from 'pino';
import { createProviders } from '../providers/index.ts';
import { checkAgents } from '../src/policy/resolve.ts';
import type { ToolRegistry } from '../src/tools/registry.ts';
import { agentsOf, createRegistry, modelsOf, type Setup } from './setup.ts';

const CONNECT_WAIT_MS = 60_000;

/** Prints what the setup gives. True if all of it works. It calls no model and no tool, and opens no database. */
export async function check(setup: Setup): Promise<boolean> {
  const { providers, close } = createProviders(setup.env, setup.config.providers);
  await close();
  const models = modelsOf(providers, setup);
  report(true, `providers: ${providers.map(({ name }) => name).join(', ')} (not called)`);
  report(true, `default model: ${models.defaultModel ?? 'none, so each request must name one'}`);

  const registry = createRegistry(setup, pino({ level: 'warn' }, process.stderr));
  try {
    await registry.start(CONNECT_WAIT_MS);
    const works = reportTools(registry);
    await checkAgents({ agents: agentsOf(setup), models, tools: registry });
    return works;
  } finally {
    await registry.close();
  }
}

function reportTools(registry: ToolRegistry): boolean {
  const names = registry.list().map(({ name }) => name);
  const own = names.filter((name) => !registry.sources.some((source) => name.startsWith(`${source.name}.`)));
  report(true, `tools: ${own.join(', ') || 'none'}`);
  for (const { name, tools, problem } of registry.sources) {
    report(!problem, `${name}: ${problem ?? (tools.map((tool) => tool.name).join(', ') || 'no tools')}`);
  }
  // A mistyped pattern would leave a tool without the approval or the binding that was meant for it.
  const idle = registry.idlePolicies();
  for (const pattern of idle) report(false, `toolPolicy: "${pattern}" matches no tool`);
  return idle.length === 0 && registry.sources.every(({ problem }) => !problem);
}

function report(works: boolean, text: string): void {
  console.log(`${works ? 'ok    ' : 'FAILED'}  ${text}`);
}
