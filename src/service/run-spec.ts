import type { Additions, RunSpec } from '../log/entries.ts';
import { withAdditions } from '../log/state.ts';
import type { Merged } from '../policy/agents.ts';
import { type Caller, whoIs } from '../policy/caller.ts';
import { type ResolveDependencies, resolveSpec } from '../policy/resolve.ts';
import type { ClientTool, RunSettings } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import type { Dependencies } from './dependencies.ts';

/** What other protocols and hooks have to say of a run's spec, and a request cannot. */
export interface SpecOptions {
  addedTools?: ClientTool[];
  unattended?: boolean;
  preface?: string;
  onlyCompacts?: true;
  keepsWhole?: true;
  added?: Additions;
}

export interface SpecSources {
  request: RunSettings;
  /** Its conversation's settings. */
  stored?: RunSettings;
  /** The messages that the caller has written, whose roles the agent may refuse. */
  posted?: Message[];
}

type Resolver = ResolveDependencies & Pick<Dependencies, 'roles'>;

/** What a request means, after its conversation, its agent and the caller's roles have had their say. */
export async function resolveRequest(
  deps: Resolver,
  caller: Caller,
  sources: SpecSources,
  options: SpecOptions,
): Promise<RunSpec> {
  return specOf(deps, caller, mergeRequest(deps, caller, sources, options), options);
}

/** The first half of `resolveRequest`. A new run is put to `beforeRun` between the two. */
export function mergeRequest(
  { agents, roles }: Resolver,
  caller: Caller,
  { request, stored = {}, posted = [] }: SpecSources,
  { addedTools }: SpecOptions,
): Merged {
  return agents.addTools(agents.merge(request, stored, posted, roles.permissions(caller)), addedTools);
}

export async function specOf(deps: Resolver, caller: Caller, merged: Merged, options: SpecOptions): Promise<RunSpec> {
  const { unattended, preface, onlyCompacts, keepsWhole, added } = options;
  const filled = { ...deps.agents.fill(merged, caller, added?.context), unattended };
  const spec = await resolveSpec(filled, deps, deps.roles.permissions(caller), whoIs(caller));
  return withAdditions({ ...spec, preface, onlyCompacts, keepsWhole }, added);
}
