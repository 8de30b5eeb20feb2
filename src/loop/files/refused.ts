import type { DropScope, InternalMessage } from '../../log/entries.ts';
import type { RunState } from '../../log/state.ts';
import { type Attachment, attachmentsOf } from '../../protocol/messages.ts';

// A provider seldom says which attachment it refuses. So more and more of them are left out, until it answers.

const SCOPES: DropScope[] = ['older', 'media', 'all'];

/** Whether an attachment, in the message at this index, is among those that are left out. */
type Rule = (part: Attachment, at: number) => boolean;

/** What the run's model has refused: just now, and before each answer of the history that says so. */
export function refusedIn(history: InternalMessage[], { model, fit }: RunState): { asBytes: Rule; asText: Rule } {
  const drops = history.flatMap(({ private: { dropped } = {} }, before) =>
    dropped?.model === model ? { scope: dropped.scope, before } : [],
  );
  if (fit.drops) drops.push({ scope: fit.drops, before: history.length });
  const anyOf = (some: typeof drops): Rule => {
    const rules = some.map(({ scope, before }) => ruleOf(scope, history, before));
    return (part, at) => rules.some((rule) => rule(part, at));
  };
  return { asBytes: anyOf(drops), asText: anyOf(drops.filter(({ scope }) => scope === 'all')) };
}

/** The narrowest scope that leaves out more than is left out now. */
export function nextDrop(history: InternalMessage[], state: RunState): DropScope | undefined {
  const refused = refusedIn(history, state);
  return SCOPES.find((scope) => {
    const covers = ruleOf(scope, history, history.length);
    const isNew: Rule = (part, at) =>
      scope === 'all' ? part.stored?.hasText === true && !refused.asText(part, at) : !refused.asBytes(part, at);
    return history.some((message, at) => attachmentsOf(message).some((part) => covers(part, at) && isNew(part, at)));
  });
}

function ruleOf(scope: DropScope, history: InternalMessage[], before: number): Rule {
  const spared = scope === 'older' ? history.findLastIndex(({ role }, at) => at < before && role === 'user') : -1;
  return ({ stored }, at) => at < before && at !== spared && (scope === 'all' || (stored?.isMedia ?? true));
}
