import { createProviders } from '../providers/index.ts';
import { checkAgents } from '../src/policy/resolve.ts';
import type { ToolRegistry } from '../src/tools/registry.ts';
import { openNetwork } from './network.ts';
import { redactorFor, warningsAboutSecrets } from './secrets.ts';
import { agentsOf, createRegistry, modelsOf, type Setup } from './setup.ts';
import { Log } from './telemetry/logger.ts';
import { otherTypos, typosInToolPolicy } from './typos.ts';

const CONNECT_WAIT_MS = 60_000;

type Report = (works: boolean, text: string) => void;

/** Prints what the setup gives. True if all of it works. It calls no model and no tool, and opens no database. */
export async function check(setup: Setup): Promise<boolean> {
  const redact = redactorFor(setup);
  const report: Report = (works, text) => console.log(`${works ? 'ok    ' : 'FAILED'}  ${redact(text)}`);
  const warn = (text: string) => console.log(`note    ${text}`);
  for (const warning of warningsAboutSecrets(setup)) warn(warning);
  const network = openNetwork(setup.env, warn);
  const { providers } = createProviders(setup.env, setup.config.providers, network.modelDispatcher);
  const models = modelsOf(providers, setup);
  report(true, `providers: ${providers.map(({ name }) => name).join(', ')} (not called)`);
  report(true, `default model: ${models.defaultModel ?? 'none, so each request must name one'}`);

  const { logger } = new Log('warn', redact, process.stderr);
  const registry = createRegistry(setup, logger, network);
  try {
    await registry.start(CONNECT_WAIT_MS);
    const works = reportTools(setup, registry, report);
    for (const typo of otherTypos(setup.config, registry)) warn(typo);
    await checkAgents({ agents: agentsOf(setup), models, tools: registry, logger });
    return works;
  } finally {
    await registry.close();
    await network.close();
  }
}

function reportTools({ config }: Setup, registry: ToolRegistry, report: Report): boolean {
  const names = registry.list().map(({ name }) => name);
  const own = names.filter((name) => !registry.sources.some((source) => name.startsWith(`${source.name}.`)));
  report(true, `tools: ${own.join(', ') || 'none'}`);
  for (const { name, tools, problem, perOwner } of registry.sources) {
    report(
      !problem,
      `${name}: ${problem ?? (tools.map((tool) => tool.name).join(', ') || (perOwner ? 'its tools come when a user signs in' : 'no tools'))}`,
    );
  }
  const idle = typosInToolPolicy(config, registry);
  for (const typo of idle) report(false, typo);
  return idle.length === 0 && registry.sources.every(({ problem }) => !problem);
}
