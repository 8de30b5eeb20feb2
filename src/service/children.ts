import { Ticket } from '../files/ticket.ts';
import { placeInfo, runInfo } from '../hooks/run-info.ts';
import { FORMATS, formatOf, type Parent } from '../log/entries.ts';
import type { NewChild } from '../log/mail.ts';
import { type RunState, timeTaken, tokensLeft } from '../log/state.ts';
import type { Agent } from '../policy/agents.ts';
import { checkStillListed } from '../policy/targets.ts';
import type { ClientTool } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import type { Task } from '../tools/agent-tools.ts';
import type { Dependencies } from './dependencies.ts';
import { resolveRequest } from './run-spec.ts';

/** Makes a task a run, the way that a request of the parent's caller would be made one. */
export async function makeChild(deps: Dependencies, from: RunState, task: Task): Promise<NewChild> {
  const { agents, roles } = deps;
  const { owner, claims, origin, metadata } = from;
  const { context, unattended } = from.spec;
  checkStillListed(agents.get(from.spec.agent), 'delegates', task.agent);
  const id = newId();
  const parent = placeBelow(from, task);
  const agent = agents.get(task.agent);
  const locked = agent ? agents.lockedIn(agent) : [];
  const settings = { agent: task.agent, context: locked.includes('context') ? undefined : context };
  const { input, added } = await screenTask(deps, from, { id, parent, task });
  const addedTools = locked.includes('tools') ? [] : sharedClientTools(from, agents.get(from.spec.agent), agent);
  const caller = { owner, claims, roles: roles.ofRun(from) };
  const resolved = await resolveRequest(deps, caller, { request: settings }, { addedTools, unattended, added });
  const limit = Math.min(resolved.timeoutMs ?? Infinity, task.timeoutMs ?? Infinity, timeLeft(from));
  const spec = { ...resolved, timeoutMs: limit === Infinity ? undefined : limit };
  const format = Math.max(FORMATS.tree, formatOf(spec));
  const inherited = { owner, claims, roles: from.roles, origin, metadata };
  return { id, start: { type: 'run.started', format, ...inherited, spec, input, parent, at: clock.now() } };
}

function placeBelow(from: RunState, { hidden }: Task): Parent {
  const { id, parent, conversation, tokensBelow } = from;
  const own = from.spec.maxTotalTokens ? [{ runId: id, tokens: tokensBelow + tokensLeft(from) }] : [];
  return {
    runId: id,
    rootId: parent?.rootId ?? id,
    depth: (parent?.depth ?? 1) + 1,
    conversationId: conversation?.id ?? parent?.conversationId,
    budgets: [...(parent?.budgets ?? []), ...own],
    hidden: hidden ?? parent?.hidden,
  };
}

/** A parent that waits has no timer. Its children take this as their own limit, so their ending wakes it on time. */
const timeLeft = (from: RunState): number => Math.max(1, (from.spec.timeoutMs ?? Infinity) - timeTaken(from));

/** An agent that may use every tool may use those that the caller has brought. */
function sharedClientTools({ spec }: RunState, parent: Agent | undefined, child: Agent | undefined): ClientTool[] {
  if (child?.tools && !child.tools.includes('*')) return [];
  const parents = new Set(parent?.tools?.map((tool) => typeof tool !== 'string' && tool.function.name));
  const brought = spec.clientTools?.filter(({ name }) => !parents.has(name)) ?? [];
  return brought.map((tool) => ({ type: 'function', function: tool }));
}

/** To `beforeRun`, a task is a user's message. */
async function screenTask(
  { gate, store }: Dependencies,
  from: RunState,
  { id, parent, task }: { id: string; parent: Parent; task: Task },
) {
  const messages: Message[] = [{ role: 'user', content: task.text }];
  if (!gate.guards(task.agent)) return { input: messages };
  const run = { ...runInfo(from), runId: id, ...placeInfo(parent), agent: task.agent, createdAt: clock.now() };
  const ticket = new Ticket(store.files, { owner: from.owner, conversationId: parent.conversationId });
  try {
    const { input, added } = await gate.pass({ run, messages, ticket });
    const stored = await ticket.store(input);
    // A tree is deleted as one, so any of its runs can hold a file.
    await ticket.keepFor(from.id);
    return { input: stored, added };
  } finally {
    await ticket.close();
  }
}
