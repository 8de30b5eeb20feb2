import { Roles } from '../access/roles.ts';
import type { Parts } from '../runs/parts.ts';
import { resolveSpec } from '../runs/resolve.ts';
import { ConfigError, messageOf } from '../support/errors.ts';

/** A mistake in an agent is the operator's, and should not wait for a caller to find it. */
export async function checkAgents(parts: Pick<Parts, 'agents' | 'models' | 'tools'>): Promise<void> {
  const everything = new Roles({}).permissions({});
  for (const [name] of parts.agents.list()) {
    await resolveSpec(parts.agents.check({ agent: name }, everything), parts, everything).catch((error) => {
      throw new ConfigError(`agents.${name}: ${messageOf(error)}`);
    });
  }
}
