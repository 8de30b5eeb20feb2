import { VENDORS } from '../providers/vendors.ts';
import { matcher, quote, suggestion } from '../src/support/text.ts';
import type { ToolRegistry } from '../src/tools/registry.ts';
import type { CheckedConfig } from './config.ts';

// A name in the config that matches nothing takes its approval, its binding or its price with it.

/** Now, and whenever a source brings other tools. */
export function warnOfTypos(config: CheckedConfig, registry: ToolRegistry, warn: (message: string) => void): void {
  let told: string[] = [];
  registry.onChange = () => {
    const typos = [...typosInToolPolicy(config, registry), ...otherTypos(config, registry)];
    for (const typo of typos) if (!told.includes(typo)) warn(typo);
    told = typos;
  };
  registry.onChange();
}

/** What in `toolPolicy` applies to no tool. A pattern is not judged while a source that could match it has not listed its tools. */
export function typosInToolPolicy({ toolPolicy }: CheckedConfig, registry: ToolRegistry): string[] {
  const names = toolNames(registry);
  return Object.entries(toolPolicy).flatMap(([pattern, { bind = {} }]) => {
    if (awaitsSource(pattern, registry)) return [];
    const tools = names.filter(matcher(pattern)).flatMap((name) => registry.get(name) ?? []);
    if (tools.length === 0) return matchesNo('toolPolicy', 'tool', pattern, names);
    const parameters = tools.flatMap(({ parameters }) => Object.keys(parameters.properties ?? {}));
    return Object.keys(bind)
      .filter((name) => !tools.some(({ policy }) => Object.hasOwn(policy.bind ?? {}, name)))
      .map((name) => matchesNo(`toolPolicy.${pattern}.bind`, 'argument', name, parameters));
  });
}

/** What else in the config names a tool, an agent or a provider that there is not. */
export function otherTypos(config: CheckedConfig, registry: ToolRegistry): string[] {
  // A vendor counts even without its key, since one config may serve in several places.
  const providers = [...Object.keys(config.providers), ...VENDORS.keys(), 'demo', 'test'];
  const unmatched = (place: string, kind: string, patterns: string[], names: string[]) =>
    patterns
      .filter((pattern) => pattern !== '*' && !names.some(matcher(pattern)))
      .map((pattern) => matchesNo(place, kind, pattern, names));
  const ofProviders = (place: string, patterns: string[]) =>
    unmatched(place, 'provider', patterns.map(providerOf), providers);
  return [
    ...ofProviders('models', Object.keys(config.models)),
    ...Object.entries(config.agents).flatMap(([name, { providerOptions = {} }]) =>
      ofProviders(`agents.${name}.providerOptions`, Object.keys(providerOptions)),
    ),
    ...Object.entries(config.roles).flatMap(([name, { tools = [], agents = [], models = [] }]) => [
      ...unmatched(
        `roles.${name}.tools`,
        'tool',
        tools.filter((pattern) => !awaitsSource(pattern, registry)),
        toolNames(registry),
      ),
      ...unmatched(`roles.${name}.agents`, 'agent', agents, Object.keys(config.agents)),
      ...ofProviders(`roles.${name}.models`, models),
    ]),
  ];
}

const matchesNo = (place: string, kind: string, pattern: string, names: string[]) =>
  `${place}: ${quote(pattern)} matches no ${kind}.${suggestion(pattern, names)}`;

/** Those of a source that is down too. */
const toolNames = (registry: ToolRegistry) =>
  [...registry.list(), ...registry.sources.flatMap(({ tools }) => tools)].map(({ name }) => name);

/** Of a model's pattern, what a provider's name must match. A `*` may stand for the slash too. */
const providerOf = (pattern: string) => pattern.replace(/\/.*/s, '').replace(/\*.*/s, '*');

function awaitsSource(pattern: string, { sources }: ToolRegistry): boolean {
  const [start = ''] = pattern.split('*');
  const couldMatch = (name: string) => start.startsWith(`${name}.`) || (start !== pattern && name.startsWith(start));
  return sources.some(({ name, tools, perOwner }) => (tools.length === 0 || perOwner) && couldMatch(name));
}
