/** What the list of everyone's runs is indexed by. A store has few of these, however many runs it has. */
export interface Category {
  agent?: string;
  model: string;
  isChild: boolean;
}

/** A caller can name any model, and PostgreSQL limits the size of an index's entry. */
const MAX_NAME_CHARS = 200;

export const shortName = (name: string): string => name.slice(0, MAX_NAME_CHARS);

export const encodeCategory = ({ agent, model }: Omit<Category, 'isChild'>, isChild: boolean): string =>
  JSON.stringify([agent === undefined ? null : shortName(agent), shortName(model), isChild]);

export function decodeCategory(column: string): Category {
  const [agent, model, isChild] = JSON.parse(column);
  return { agent: agent ?? undefined, model, isChild };
}
