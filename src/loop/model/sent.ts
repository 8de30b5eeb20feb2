import type { ActiveRun } from '../../live/active-run.ts';
import type { Sent } from '../../log/entries.ts';
import { asDirected, historyOf, type RunState } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import type { ModelPart, ModelRequest, ModelTool } from '../../model/provider.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import { type Definition, definitionOf } from '../../store/definition-store.ts';
import type { JsonObject } from '../../support/json.ts';
import { deferredOf } from '../calls/lookup.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { postedCallsOf } from './tool-search.ts';

/** What a request has from the config, beside its tools. */
export type Extras = Pick<ModelRequest, 'options' | 'hostedTools'>;

/** What only the maker of a request knows of it. */
export type Remarks = Pick<Sent, 'notes' | 'summary'>;

/** By a tool's parameters, which are the same object on every call, and then by its name. So each is hashed once. */
const hashed = new WeakMap<JsonObject, Map<string, Definition<ModelTool>>>();

/**
 * Notes what a request has that the fold does not, so that an admin can be shown it later.
 * `storing` is there only while a definition is new to this node, and never rejects.
 */
export function noteRequest(
  { state, earlier, onlyLast }: ActiveRun,
  model: Model,
  request: ModelRequest,
  { notes, summary }: Remarks,
  { tools: registry, definitions, redact, logger }: LoopDependencies,
): { sent: Sent; storing?: Promise<unknown> } {
  const { clientTools, signIns } = state.spec;
  const aliases = (clientTools || signIns) && new ToolAliases(asDirected(state).spec.tools);
  const [shared, owners]: [Definition[], Definition[]] = [[], []];
  const tools = request.tools.map((tool) => {
    const name = aliases?.originalOf(tool.name) ?? tool.name;
    const place = clientTools?.findIndex((own) => own.name === name) ?? -1;
    if (place >= 0) return place;
    const definition = definitionOfTool(tool);
    (signIns && registry.isPerOwner(name) ? owners : shared).push(definition);
    return definition.hash;
  });
  const { options, hostedTools } = request;
  const extras = options || hostedTools?.length ? definitionOf<Extras>({ options, hostedTools }) : undefined;
  if (extras) shared.push({ ...extras, mayHaveSecrets: true });

  const last = toolsLastSent(state);
  const isAsLast = tools.length === last.length && tools.every((tool, at) => tool === last[at]);
  const deferred = deferredOf(state.spec, registry);
  const wrapped = deferred && postedCallsOf(historyOf(state, earlier)).filter((name) => deferred.get(name));
  const sent: Sent = {
    shape: shapeOf(request),
    inboxRead: state.inboxRead,
    tools: isAsLast ? undefined : tools,
    extras: extras?.hash,
    toolChoice: request.toolChoice === 'auto' ? undefined : request.toolChoice,
    window: model.contextWindow,
    onlyLast,
    notes: notes?.length ? notes : undefined,
    wrapped: wrapped?.length ? wrapped : undefined,
    summary,
  };
  // A run must not fail for want of this. The next call tries again, and a reader is told what is missing.
  const storing = definitions
    .keep(state.id, { shared, owners: isAsLast ? [] : owners }, redact)
    ?.catch((error) => logger.warn({ err: error, run_id: state.id }, 'tool definitions could not be stored'));
  return { sent, storing };
}

export const toolsLastSent = ({ attempts }: RunState): NonNullable<Sent['tools']> =>
  attempts.findLast(({ sent }) => sent?.tools)?.sent?.tools ?? [];

function definitionOfTool(tool: ModelTool): Definition<ModelTool> {
  const byName = hashed.get(tool.parameters) ?? new Map<string, Definition<ModelTool>>();
  const known = byName.get(tool.name);
  if (known && known.value.description === tool.description && known.value.strict === tool.strict) return known;
  const definition = definitionOf(tool);
  hashed.set(tool.parameters, byName.set(tool.name, definition));
  return definition;
}

/** A checksum of the lengths of a request's texts. It costs nothing for their size, and shows nearly any change. */
export function shapeOf({ system = '', messages }: ModelRequest): number {
  let shape = system.length;
  const add = (text: string) => {
    shape = (shape * 31 + text.length + 1) % 1_000_003;
  };
  const addPart = (part: ModelPart) =>
    add(part.type === 'text' ? part.text : part.type === 'file' ? part.file.file_data : part.image_url.url);
  for (const message of messages) {
    if (message.role === 'user') message.parts.forEach(addPart);
    else add(message.text);
    if (message.role === 'tool') message.media.forEach(addPart);
    if (message.role === 'assistant') for (const call of message.calls) add(call.arguments);
  }
  return shape;
}
