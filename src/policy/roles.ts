import { z } from 'zod';
import type { RunState } from '../log/state.ts';
import { type JsonObject, valueAt } from '../support/json.ts';
import { anyOf } from '../support/text.ts';

const patterns = z.array(z.string().min(1));

/** One entry of the config file's `roles`: who has it, and what it lets them use. */
const roleSchema = z
  .strictObject({ owners: patterns, tools: patterns, models: patterns, agents: patterns, admin: z.boolean() })
  .partial();

export type RoleConfig = z.output<typeof roleSchema>;

/** Everyone has this one. */
const DEFAULT_ROLE = 'default';

export const rolesSchema = z.record(z.string(), roleSchema).refine((roles) => !roles[DEFAULT_ROLE]?.admin, {
  path: [DEFAULT_ROLE, 'admin'],
  message: "everyone has this role, and so could read everyone's runs. Give admin to a role of its own",
});

type Kind = 'tools' | 'models' | 'agents';

export interface Permissions extends Record<Kind, (name: string) => boolean> {
  /** What `tools` goes by. */
  toolPatterns: string[];
}

/** Roles only ever add: a kind of thing is open to all until some role lists it, and then only to those who are given it. */
export class Roles {
  readonly #roles: [name: string, role: RoleConfig][];
  readonly #members: [name: string, has: (owner: string) => boolean][];
  readonly #claim: string;

  /** `claim` is where a token has its roles. */
  constructor(roles: Record<string, RoleConfig>, claim = 'roles') {
    this.#claim = claim;
    this.#roles = Object.entries(roles);
    this.#members = this.#roles.map(([name, { owners = [] }]) => [name, anyOf(owners)]);
  }

  /** The roles that the config gives an owner. */
  of(owner: string): string[] {
    return this.#members.filter(([, has]) => has(owner)).map(([name]) => name);
  }

  /**
   * The roles that a run's owner has now. A run that records none is the operator's own program's,
   * unless a request started it: then it is from before roles were recorded, and they are in its token's claims.
   */
  ofRun({ owner, roles, origin, claims }: RunState): string[] | undefined {
    const brought = roles ?? (origin && rolesIn(claims, this.#claim));
    return brought && [...brought, ...this.of(owner)];
  }

  /** Unlike the permissions, it takes a role that says so. */
  grantAdmin(held: readonly string[] = []): boolean {
    return this.#roles.some(([name, { admin }]) => admin && held.includes(name));
  }

  /** A caller without a list of roles is the operator's own program, and may use everything. */
  permissions({ roles: held }: { roles?: string[] }): Permissions {
    const patternsOf = (kind: Kind) =>
      held && this.#roles.some(([, role]) => role[kind])
        ? this.#roles.flatMap(([name, role]) =>
            name === DEFAULT_ROLE || held.includes(name) ? (role[kind] ?? []) : [],
          )
        : ['*'];
    const toolPatterns = patternsOf('tools');
    return {
      toolPatterns,
      tools: anyOf(toolPatterns),
      models: anyOf(patternsOf('models')),
      agents: anyOf(patternsOf('agents')),
    };
  }
}

/** `claim` is a claim's name, or a dotted path to one. It may hold a list, or words in one string. */
export function rolesIn(claims: JsonObject, claim: string): string[] {
  const given = valueAt(claims, [claim]) ?? valueAt(claims, claim.split('.'));
  const roles: unknown[] = typeof given === 'string' ? given.split(/[\s,]+/) : [given].flat();
  return roles.filter((role) => typeof role === 'string');
}
