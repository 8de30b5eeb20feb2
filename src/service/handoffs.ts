import { Ticket } from '../files/ticket.ts';
import { runInfo } from '../hooks/run-info.ts';
import type { ActiveRun } from '../live/active-run.ts';
import type { Additions, AgentChange, InternalMessage, RunSpec } from '../log/entries.ts';
import { forCaller, runIdOf } from '../log/messages.ts';
import { refusedRoleOf } from '../log/refused-messages.ts';
import { historyOf, type RunState, withAdditions } from '../log/state.ts';
import type { Merged } from '../policy/agents.ts';
import { type Caller, whoIs } from '../policy/caller.ts';
import { limitsAfter, mergeFor, settingsFor, spentBy } from '../policy/handoffs.ts';
import { resolveSpec } from '../policy/resolve.ts';
import { checkStillListed } from '../policy/targets.ts';
import { type ChatRequest, ROOT, type RunSettings } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import type { StoredConversation } from '../store/conversation-store.ts';
import { canonicalJson } from '../support/json.ts';
import type { RunInfo } from '../tools/tool.ts';
import type { Dependencies } from './dependencies.ts';
import { mergeRequest, specOf } from './run-spec.ts';

/** How a run would go on as this agent. Throws a `Refusal` where a request to that agent would have been refused. */
export async function prepareHandoff(run: ActiveRun, agent: string, deps: Dependencies): Promise<AgentChange> {
  const { state } = run;
  const caller = callerOf(state, deps);
  const merged = mergeFor(agent, state.spec.carried, deps.agents, deps.roles.permissions(caller));
  checkStillListed(deps.agents.get(state.spec.agent), 'handoffs', agent);
  const { added, ...rewritten } = await passTo(run, merged, deps);
  const spec = await specFor(agent, state.spec, caller, deps, added);
  return { spec: { ...spec, ...limitsAfter(state.spec, deps.agents.get(agent), spentBy(state)) }, ...rewritten };
}

/** What a queued request would have come to, had it been sent only now. Empty unless a handoff has a say in that. */
export async function prepareTurn(run: ActiveRun, deps: Dependencies): Promise<Partial<AgentChange>> {
  const { state } = run;
  const { conversations } = deps.store;
  const { provisional, conversation, spec: admitted } = state;
  const stored = conversation && (await run.read(() => conversations.find(state.owner, conversation.id)));
  if (!provisional || !stored) return {};
  const { request, addedTools } = provisional;
  const caller = callerOf(state, deps);
  const parent_message_id = (await run.read(() => conversations.messageBefore(state.id))) ?? ROOT;
  const handedOff = await run.read(() => settingsAfterHandoff(caller, { ...request, parent_message_id }, stored, deps));
  const isAsAdmitted = admitted.takenOver ? handedOff?.agent === admitted.agent : !handedOff;
  if (isAsAdmitted) return {};

  const sources = { request, stored: handedOff ?? stored.settings, posted: state.input };
  const merged = mergeRequest(deps, caller, sources, { addedTools });
  const isScreened = merged.settings.agent === admitted.agent;
  const { added, ...rewritten } = isScreened ? { added: admitted.added } : await passTo(run, merged, deps);
  const { unattended, preface, onlyCompacts, keepsWhole } = admitted;
  const spec = await specOf(deps, caller, merged, { unattended, preface, onlyCompacts, keepsWhole, added });
  return { spec: inConversation(spec, stored.settings.agent, handedOff !== undefined), ...rewritten };
}

/** Notes the agent that the conversation's settings name, by which a later turn knows whether a handoff still holds. */
export function inConversation(spec: RunSpec, usualAgent: string | undefined, isHandedOff: boolean): RunSpec {
  const carried = spec.carried && { ...spec.carried, usualAgent };
  return { ...spec, carried, takenOver: isHandedOff ? { usualAgent } : undefined };
}

const callerOf = (state: RunState, { roles }: Dependencies): Caller => ({ ...whoIs(state), roles: roles.ofRun(state) });

/** Puts what the caller has sent in this run to another agent's refused roles and guard. */
async function passTo(
  run: ActiveRun,
  { settings, refusedRoles = [] }: Merged,
  deps: Dependencies,
): Promise<Omit<AgentChange, 'spec'> & { added: Additions }> {
  const { state } = run;
  const before = state.spec.added;
  const history = historyOf(state, run.earlier);
  const posted = history.filter(isPostedIn(state));
  const refused = new Set(posted.filter((message) => refusedRoleOf(message, refusedRoles)));
  const shown = [...posted.filter((message) => !refused.has(message)), ...state.joining];
  const as = { agent: settings.agent, context: { ...settings.context, ...before?.context } };
  const { changed, extra, added } = await run.read(() => screenAs(as, state, shown, deps));

  // What a hook has vouched for must not give way to the caller's word again.
  const vouched = (before?.context ?? added?.context) && { ...before?.context, ...added?.context };
  const passed = <Kind extends Message>(messages: Kind[]) =>
    messages.flatMap((message): Message[] => changed.get(message) ?? [message]);
  const isRewritten = refused.size > 0 || extra.length > 0 || posted.some((message) => changed.has(message));
  return {
    added: { system: added?.system, context: vouched },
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
async function screenAs(
  as: Pick<RunInfo, 'agent' | 'context'>,
  state: RunState,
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
