import { isDeepStrictEqual } from 'node:util';
import type { ActiveRun } from '../live/active-run.ts';
import type { Call, RunState } from '../log/state.ts';
import { canonicalJson } from '../support/json.ts';
import { agentToolNames } from '../tools/agent-tools.ts';
import type { OwnersTools } from '../tools/owners-tools.ts';
import { prefixOf } from '../tools/tool-set.ts';
import type { LoopDependencies } from './dependencies.ts';
import { offerOf } from './offer.ts';

const hasSignedIn = ({ wait, reply, result }: Call) =>
  wait?.kind === 'sign_in' && wait.connection !== undefined && reply?.type === 'approved' && !result;

/** The server's tools, as this run's owner has them now. */
export const toolsOfRun = (state: RunState, tools: Pick<OwnersTools, 'of'>): Promise<OwnersTools> =>
  tools.of(state).load(state.spec.signIns?.scope ?? [[]]);

/** Gives a run the tools that a sign-in has brought. Nothing else makes it gain any, so its prompt changes no more often. */
export async function takeUpSignIns(run: ActiveRun, { tools, models, judge }: LoopDependencies): Promise<void> {
  const { spec, iterations } = run.state;
  const { signIns, clientTools = [], fallbackModels = [] } = spec;
  const calls = iterations.at(-1)?.calls ?? [];
  const isNew = calls.some(hasSignedIn);
  // The owner may also have signed in by themselves, since the run began.
  if (!signIns || !(isNew || calls.some(({ name }) => signIns.awaited.includes(prefixOf(name))))) return;
  const isKnown = (patterns: string[]) => signIns.scope.some((had) => isDeepStrictEqual(had, patterns));
  const scope = [...signIns.scope, ...judge(run.state).tools.filter((list) => !list.includes('*') && !isKnown(list))];
  const selection = (await tools.load(scope)).select(scope);
  if (!isNew && signIns.awaited.every((name) => selection.awaited.includes(name))) return;
  const [model, ...fallbacks] = [spec.model, ...fallbackModels].flatMap((id) => models.find(id) ?? []);
  if (!model) return;
  const own = [...clientTools.map(({ name }) => name), ...agentToolNames(spec)];
  const offer = offerOf(scope, selection, own, [model, ...fallbacks]);
  // It stays a run with sign-ins even where the owner has been given no tool, since a call may be open.
  offer.signIns ??= { scope, awaited: [] };
  if (canonicalJson({ ...spec, ...offer }) !== canonicalJson(spec)) run.append({ type: 'tools.changed', ...offer });
}
