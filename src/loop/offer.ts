import type { RunSpec } from '../log/entries.ts';
import type { Model } from '../model/catalog.ts';
import { MAX_TOOLS } from '../protocol/chat-request.ts';
import { freeName } from '../support/text.ts';
import { SEARCH_TOOLS } from '../tools/search/search-tools.ts';
import type { Selection } from '../tools/selection.ts';
import type { ToolScope } from '../tools/tool-set.ts';

export type Offer = Pick<RunSpec, 'tools' | 'search' | 'signIns' | 'toolInstructions'>;

export const toolLimitOf = ({ provider }: Model): number => provider.maxTools ?? MAX_TOOLS;

/** Which tools go in a run's prompt, and how it finds the others. They may be too many, if they cannot be deferred. */
export function offerOf(
  scope: ToolScope,
  selection: Selection,
  clientNames: string[],
  models: [Model, ...Model[]],
): Offer {
  const isTaken = (name: string) => clientNames.includes(name) || selection.tools.has(name);
  const fitFor = (model: Model) => {
    const { listed, instructions, overview, overflow } = selection.divide(toolLimitOf(model) - clientNames.length);
    const search = overview !== undefined && {
      scope,
      find: freeName(SEARCH_TOOLS.find, isTaken),
      use: freeName(SEARCH_TOOLS.use, isTaken),
      overview,
      notice: overflow > 0 ? overflowNotice(model, overflow) : undefined,
    };
    // Sorted, so that neither a request's order nor a server's changes the start of the prompt.
    const tools = [...new Set([...listed, ...clientNames, ...(search ? [search.find, search.use] : [])])].sort();
    return { tools, search: search || undefined, toolInstructions: instructions.length > 0 ? instructions : undefined };
  };
  // The list must suit the fallbacks too, since it stays the same. One that cannot be suited fails only when it is tried.
  const tightest = models.reduce((least, next) => (toolLimitOf(next) < toolLimitOf(least) ? next : least));
  const offer = fitFor(tightest);
  return {
    ...(offer.tools.length > toolLimitOf(tightest) ? fitFor(models[0]) : offer),
    signIns: selection.sources.some(({ perOwner }) => perOwner) ? { scope, awaited: selection.awaited } : undefined,
  };
}

const overflowNotice = (model: Model, count: number) =>
  `${model.id} takes at most ${toolLimitOf(model)} tools, so ${count} are deferred: the model must search for them.`;
