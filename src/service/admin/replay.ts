import type { Attempt, InternalMessage, Logged, RunStart, Sent } from '../../log/entries.ts';
import { apply } from '../../log/fold.ts';
import { forCaller } from '../../log/messages.ts';
import { withoutRefused } from '../../log/refused-messages.ts';
import { asDirected, historyOf, initialState, type RunState } from '../../log/state.ts';
import { budgetFor, type ContextBudget, fitToBudget } from '../../loop/compaction/budget.ts';
import { planCompaction } from '../../loop/compaction/plan.ts';
import { inPlaceRequest, transcriptRequest } from '../../loop/compaction/summarise.ts';
import { transcriptOf } from '../../loop/compaction/transcript.ts';
import { type FileReader, presentFiles } from '../../loop/files/present.ts';
import { viewOf } from '../../loop/model/prompt.ts';
import { type Extras, shapeOf, toolsLastSent } from '../../loop/model/sent.ts';
import { withCallsWrapped } from '../../loop/model/tool-search.ts';
import type { ModelCatalog } from '../../model/catalog.ts';
import type { ModelRequest, ModelTool } from '../../model/provider.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import type { SpanOf } from '../../protocol/admin.ts';
import { noRoom } from '../../protocol/refusal.ts';
import type { Store } from '../../store/store.ts';
import { type Memory, weightOf } from '../../support/memory.ts';

// The request of a model call is not stored. It is made again, by the code that made it, from the fold up to the call
// and from what its attempt has noted of the world outside the log.

/** A tool whose definition is not known has only its name. */
export type ReplayedRequest = Omit<ModelRequest, 'tools'> & { tools: (ModelTool | Pick<ModelTool, 'name'>)[] };

interface Log {
  id: string;
  start: Logged<RunStart>;
  entries: Logged[];
}

interface Sources {
  store: Store;
  models: ModelCatalog;
  memory: Memory;
}

/** How things stood when a call was made. */
interface Moment {
  state: RunState;
  provider: string;
  model: string;
  sent: Partial<Sent>;
  history: InternalMessage[];
  budget: ContextBudget;
  files: FileReader;
}

const NOT_NOTED = {
  running: 'A call is logged when it ends, and this one has not.',
  lost: 'The process died before it had logged this call.',
  earlier: 'An earlier release made this call.',
};
const WITHOUT_NOTE =
  "So the log lacks the definitions of the server's tools, the config's options, and the server's own notes at the end of the prompt. tool_choice is the one that was asked for, and long results and files are cut to fit the model's window as it is now.";
const WITHOUT_SUMMARY_NOTE =
  'So the log does not say how the summary was asked for. This is the request for the first part of a transcript, without the guidance of any hook.';
const LOST_DEFINITIONS = 'Some definitions of tools, or the options, are missing from the database.';
const ALTERED =
  'The messages differ from those that were sent: a run or a file that they had has since been deleted, a hook has kept a summary out of the log, or this release words them otherwise.';

export async function replayRequest(
  log: Log,
  { n, model: id, purpose, status }: SpanOf<'model_call'>,
  { store, models, memory }: Sources,
): Promise<{ request: ReplayedRequest; lacks: string[]; summary?: string }> {
  const { state, ending, summarySoFar } = foldUpTo(log, n);
  const sent = attemptIn(ending)?.sent;
  const [historyRoom, fileRoom] = [memory.hold(), memory.hold()];
  try {
    const stored = state.conversation ? await store.conversations.historyAsRead(state.id, sent?.onlyLast) : [];
    historyRoom.resize(weightOf(stored));
    const moment: Moment = {
      state,
      provider: id.slice(0, id.indexOf('/')),
      model: id.slice(id.indexOf('/') + 1),
      sent: sent ?? {},
      history: historyOf(state, withoutRefused(stored, state.spec.refusedRoles ?? [])),
      budget: budgetFor(state, { contextWindow: sent ? sent.window : models.find(id)?.contextWindow }),
      files: {
        state,
        files: store.files,
        interrupted: false,
        maxFileText: memory.maxInput / 2,
        async holdFileText(bytes) {
          if (!memory.hasRoomFor(2 * bytes)) throw noRoom({ run_id: state.id });
          fileRoom.resize(2 * bytes);
        },
      },
    };
    const isOfTranscript = purpose === 'summary' && !sent?.summary?.isInPlace;
    const request = await (isOfTranscript ? transcriptAt(moment, summarySoFar) : promptAt(moment));
    const { isWhole, ...defined } = sent
      ? await definitionsOf(state, sent, store)
      : { isWhole: true, tools: isOfTranscript ? [] : namedTools(state) };
    const why = NOT_NOTED[status === 'running' || status === 'lost' ? status : 'earlier'];
    const lacks = [
      !sent && `${why} ${isOfTranscript ? WITHOUT_SUMMARY_NOTE : WITHOUT_NOTE}`,
      !isWhole && LOST_DEFINITIONS,
      sent && sent.shape !== shapeOf(request) && ALTERED,
    ].filter((lack) => typeof lack === 'string');
    const summary = ending?.type === 'summary.attempted' ? ending.text : undefined;
    return { request: { ...request, ...defined }, lacks, summary };
  } finally {
    historyRoom.resize(0);
    fileRoom.resize(0);
  }
}

const attemptIn = (entry: Logged | undefined): Attempt | undefined =>
  entry && 'attempt' in entry ? entry.attempt : undefined;

/** The state from which call `n` was made, and the entry that logs the call, unless it is still running. */
function foldUpTo({ id, start, entries }: Log, n: number) {
  const state = initialState(id, start);
  const endsCall = (entry: Logged) =>
    'attempt' in entry || (entry.type === 'run.recovered' && state.answer.steps.length > 0);
  let [at, summarySoFar] = [0, ''];
  for (const entry of entries) {
    if (state.attempts.length === n) break;
    if (entry.type === 'summary.attempted') summarySoFar = entry.text ?? '';
    apply(state, entry);
    at++;
  }
  const rest = entries.slice(at);
  const inboxRead = attemptIn(rest.find((entry) => 'attempt' in entry))?.sent?.inboxRead;
  for (const entry of rest) {
    if (endsCall(entry)) return { state, ending: entry, summarySoFar };
    // What reached the run while the model was answering had no part in the request.
    if (entry.type !== 'inbox.read' || state.inboxRead !== inboxRead) apply(state, entry);
  }
  return { state, ending: undefined, summarySoFar };
}

async function promptAt({ state: run, provider, model, sent, history, budget, files }: Moment): Promise<ModelRequest> {
  const state = asDirected(run);
  const { spec } = state;
  const presented = await presentFiles(fitToBudget(history, budget), files);
  const wrapped = new Set(sent.wrapped);
  const shown = spec.search
    ? withCallsWrapped(presented.history, spec.search, { get: (name) => wrapped.has(name) })
    : presented.history;
  const request: ModelRequest = {
    ...spec,
    ...viewOf(state, shown, sent.notes ?? [], provider, new ToolAliases(spec.tools)),
    model,
    tools: [],
    toolChoice: sent.toolChoice ?? (sent.shape === undefined ? state.toolChoice : 'auto'),
    files: presented.files,
  };
  return sent.summary ? inPlaceRequest(request, { budget, guidance: sent.summary.guidance ?? '' }) : request;
}

async function transcriptAt(
  { state, model, sent, history, budget, files }: Moment,
  soFar: string,
): Promise<ModelRequest> {
  const { guidance = '', piece = 0 } = sent.summary ?? {};
  const { older } = planCompaction(history, budget, state.kind === 'compaction' ? 0 : undefined);
  const inWords = await presentFiles(state.conversation ? older : older.map(forCaller), files, true);
  const chunk = transcriptOf(inWords.history, budget.chunk)[piece] ?? '';
  return transcriptRequest({ name: model }, { budget, guidance }, piece > 0 ? soFar : '', chunk);
}

async function definitionsOf(state: RunState, sent: Sent, store: Store) {
  const { clientTools = [], tools: names } = asDirected(state).spec;
  const listed = sent.tools ?? toolsLastSent(state);
  const hashes = [...listed, sent.extras].filter((hash) => typeof hash === 'string');
  const found = await store.definitions.read(state.owner, hashes);
  const aliases = new ToolAliases(names);
  const tools = listed.flatMap((each) => {
    if (typeof each === 'string') return (found.get(each) as ModelTool | undefined) ?? [];
    const own = clientTools[each];
    return own ? { ...own, name: aliases.aliasOf(own.name) } : [];
  });
  const extras = found.get(sent.extras ?? '') as Extras | undefined;
  return { tools, ...extras, isWhole: hashes.every((hash) => found.has(hash)) };
}

/** Only the caller's own tools have their definitions in the log. */
function namedTools(state: RunState): ReplayedRequest['tools'] {
  const { tools, clientTools } = asDirected(state).spec;
  const aliases = new ToolAliases(tools);
  return tools.map((name) => ({ ...clientTools?.find((own) => own.name === name), name: aliases.aliasOf(name) }));
}
