import { z } from 'zod';
import { anyOf } from '../support/text.ts';

const patterns = z.array(z.string().min(1));

/** One entry of the config file's `roles`: who has it, and what it lets them use. */
export const roleSchema = z
  .strictObject({ owners: patterns, tools: patterns, models: patterns, agents: patterns })
  .partial();

export type RoleConfig = z.output<typeof roleSchema>;

/** Everyone has this one. */
const DEFAULT_ROLE = 'default';

export type Permissions = Record<'tools' | 'models' | 'agents', (name: string) => boolean>;

/** Roles only ever add: a kind of thing is open to all until some role lists it, and then only to those who are given it. */
export class Roles {
  readonly #roles: [name: string, role: RoleConfig][];
  readonly #members: [name: string, has: (owner: string) => boolean][];

  constructor(roles: Record<string, RoleConfig>) {
    this.#roles = Object.entries(roles);
    this.#members = this.#roles.map(([name, { owners = [] }]) => [name, anyOf(owners)]);
  }

  /** The roles that the config gives an owner. */
  of(owner: string): string[] {
    return this.#members.filter(([, has]) => has(owner)).map(([name]) => name);
  }

  /** A caller without a list of roles is the operator's own program, and may use everything. */
  permissions({ roles: held }: { roles?: string[] }): Permissions {
    const allowed = (kind: keyof Permissions) => {
      if (!held || !this.#roles.some(([, role]) => role[kind])) return () => true;
      return anyOf(
        this.#roles.flatMap(([name, role]) => (name === DEFAULT_ROLE || held.includes(name) ? (role[kind] ?? []) : [])),
      );
    };
    return { tools: allowed('tools'), models: allowed('models'), agents: allowed('agents') };
  }
}
