import { Ticket } from '../files/ticket.ts';
import { runInfo } from '../hooks/run-info.ts';
import type { ActiveRun } from '../live/active-run.ts';
import type { Feeds } from '../live/feeds.ts';
import type { Additions, AgentChange, InternalMessage, RunSpec } from '../log/entries.ts';
import { forCaller, runIdOf } from '../log/messages.ts';
import { refusedRoleOf } from '../log/refused-messages.ts';
import { historyOf, type RunState, withAdditions } from '../log/state.ts';
import { type Caller, whoIs } from '../policy/caller.ts';
import { limitsAfter, mergeFor, settingsFor, spentBy } from '../policy/handoffs.ts';
import { type ResolveDependencies, resolveSpec } from '../policy/resolve.ts';
import type { Roles } from '../policy/roles.ts';
import { checkStillListed } from '../policy/targets.ts';
import { type ChatRequest, ROOT, type RunSettings } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import type { StoredConversation } from '../store/conversation-store.ts';
import type { Store } from '../store/store.ts';
import { canonicalJson } from '../support/json.ts';
import type { InputGate } from './input-gate.ts';

interface Dependencies extends ResolveDependencies {
  store: Store;
  feeds: Feeds;
  roles: Roles;
  gate: InputGate;
}

/** How a run would go on as this agent. Throws a `Refusal` where a request to that agent would have been refused. */
export async function prepareHandoff(run: ActiveRun, agent: string, deps: Dependencies): Promise<AgentChange> {
  const { state } = run;
  const caller = { ...whoIs(state), roles: deps.roles.ofRun(state) };
  const { carried, added: before } = state.spec;
  const { settings, refusedRoles = [] } = mergeFor(agent, carried, deps.agents, deps.roles.permissions(caller));
  checkStillListed(deps.agents.get(state.spec.agent), 'handoffs', agent);

  const history = historyOf(state, run.earlier);
  const posted = history.filter(isPostedIn(state));
  const refused = new Set(posted.filter((message) => refusedRoleOf(message, refusedRoles)));
  const shown = [...posted.filter((message) => !refused.has(message)), ...state.joining];
  const context = { ...settings.context, ...before?.context };
  const { changed, extra, added } = await run.read(() => screen(state, { agent, context }, shown, deps));

  // What a hook has vouched for must not give way to the caller's word again.
  const vouched = (before?.context ?? added?.context) && { ...before?.context, ...added?.context };
  const spec = await specFor(agent, state.spec, caller, deps, { system: added?.system, context: vouched });
  const passed = <Kind extends Message>(messages: Kind[]) =>
    messages.flatMap((message): Message[] => changed.get(message) ?? [message]);
  const isRewritten = refused.size > 0 || extra.length > 0 || posted.some((message) => changed.has(message));
  return {
    spec: { ...spec, ...limitsAfter(state.spec, deps.agents.get(agent), spentBy(state)) },
    history: isRewritten ? [...passed(history.filter((message) => !refused.has(message))), ...extra] : undefined,
    joining: state.joining.some((message) => changed.has(message)) ? passed(state.joining) : undefined,
  };
}

/** The spec of an agent who takes over the request that `from` was made of. */
export async function specFor(
  agent: string,
  from: RunSpec,
  caller: Caller,
  deps: Dependencies,
  added: Additions | undefined,
): Promise<RunSpec> {
  const { agents, roles } = deps;
  const { carried, unattended, preface, keepsWhole } = from;
  const allowed = roles.permissions(caller);
  const merged = agents.fill(mergeFor(agent, carried, agents, allowed), caller, added?.context);
  const spec = await resolveSpec({ ...merged, unattended }, deps, allowed, whoIs(caller));
  const limits = limitsAfter(from, merged.agent);
  const takenOver = { usualAgent: carried?.usualAgent };
  return withAdditions({ ...spec, ...limits, preface, keepsWhole, carried, takenOver }, added);
}

/** What the caller has written in this run, as against a model, a server's tool or an earlier turn. */
function isPostedIn({ input, messages, iterations, compactions }: RunState): (message: InternalMessage) => boolean {
  const replied = new Set(
    iterations.flatMap(({ calls }) => calls.flatMap(({ id, reply }) => (reply?.type === 'result' ? id : []))),
  );
  const joined = messages.filter(
    (each) => each.role === 'user' || (each.role === 'tool' && replied.has(each.tool_call_id)),
  );
  // A summary or a rewrite has copies of them.
  const copies = (compactions.at(-1)?.replacement ?? []).filter(
    (each) => each.role === 'user' || each.role === 'system' || each.role === 'developer',
  );
  const posted = new Set([...input, ...joined, ...copies]);
  return (message) => posted.has(message);
}

/** Puts messages to the new agent's `beforeRun`. `changed` has what takes the place of each that did not pass as it was. */
async function screen(
  state: RunState,
  as: { agent: string; context: NonNullable<RunSpec['context']> },
  messages: Message[],
  { gate, store }: Dependencies,
): Promise<{ changed: Map<Message, Message[]>; extra: Message[]; added?: Additions }> {
  const changed = new Map<Message, Message[]>();
  if (!gate.guards(as.agent)) return { changed, extra: [] };
  const ticket = new Ticket(store.files, { owner: state.owner, conversationId: state.conversation?.id });
  try {
    const run = { ...runInfo(state), ...as };
    const { inPlace, extra, added } = await gate.pass({ run, messages, instructions: state.spec.preface, ticket });
    for (const [message, passed] of inPlace) {
      if (passed === message) continue;
      const stored = await ticket.store(passed ? [passed] : []);
      if (canonicalJson(stored) !== canonicalJson([forCaller(message)])) changed.set(message, stored);
    }
    const stored = await ticket.store(extra);
    await ticket.keepFor(state.id);
    return { changed, extra: stored, added };
  } finally {
    await ticket.close();
  }
}

/**
 * A conversation's settings, where a handoff has left the request's branch with another agent. That ends when the
 * request or the settings name another, or the caller can no longer use it.
 */
export async function settingsAfterHandoff(
  caller: Caller,
  request: ChatRequest,
  { id, head, active_run_id, settings }: StoredConversation,
  { agents, roles, feeds }: Dependencies,
): Promise<RunSettings | undefined> {
  const { agent: named, parent_message_id: parent } = request;
  if (parent === ROOT || !agents.isHandedTo(named)) return undefined;
  const runId = parent ? runIdOf(parent) : (active_run_id ?? (head && runIdOf(head)));
  const [spec] = await feeds.viewEach(runId ? [runId] : [], ({ state }) =>
    state.owner === caller.owner && state.conversation?.id === id ? specAt(state, parent) : undefined,
  );
  const { agent, takenOver } = spec ?? {};
  const target = agents.get(agent);
  if (!agent || !target || !takenOver || takenOver.usualAgent !== settings.agent) return undefined;
  if ((named ?? agent) !== agent || !roles.permissions(caller).agents(agent)) return undefined;
  return { ...settingsFor(target, settings, agents), agent };
}

/** Whose the run was just after one of its messages. A branch from before a handoff has not been handed off. */
function specAt({ id, spec, input, iterations }: RunState, messageId: string | undefined): RunSpec {
  const position = messageId ? Number(messageId.slice(id.length + 1)) - input.length : Infinity;
  const later = iterations.find((each) => each.handedOffFrom && position < each.firstMessage + each.calls.length);
  return later?.handedOffFrom ?? spec;
}
