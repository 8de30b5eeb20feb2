// Statements are written with plain names, such as `messages`. Where an application shares the database, the tables
// are called `stepstream_messages` and so on, and on PostgreSQL they are in some schema. A statement is given those
// names here, since a pooler would not keep a search path.

const PREFIX = 'stepstream_';

/** What there is, anyone's, in the place where the store is or is to be. */
export interface DatabaseCatalog {
  /** Quoted. */
  schema?: string;
  tables: string[];
  indexes: string[];
}

export type Rename = (statement: string) => string;

/** Where a name takes its schema. A table after a comma is not seen, so write `JOIN`. */
const IN_FULL = /(?<=\b(?:FROM|JOIN|INTO|UPDATE|TABLE|ON|REFERENCES|DROP INDEX)\s+)\w+\b(?!\.)/g;
const WITHOUT_SCHEMA = /(?<=\b(?:CREATE INDEX|UNIQUE INDEX|INDEXED BY|OF)\s+)\w+|\w+(?=\.)/g;

/** `actual` has what each of the store's tables and indexes is called. */
export function renamer(actual: ReadonlyMap<string, string>, schema?: string): Rename {
  const qualifier = schema ? `${schema}.` : '';
  return (statement) =>
    statement
      .replace(WITHOUT_SCHEMA, (name) => actual.get(name) ?? name)
      .replace(IN_FULL, (name) => (actual.has(name) ? qualifier + actual.get(name) : name));
}

export const prefixed = (name: string): string => PREFIX + name;

/** What one of the store's tables or indexes was called when it was made. */
export function nameIn({ tables, indexes }: DatabaseCatalog, name: string): string {
  return [...tables, ...indexes].includes(prefixed(name)) ? prefixed(name) : name;
}

/** Any table's name may be an application's too, so this looks for an index of the first migration as well. */
export const holdsStore = (catalog: DatabaseCatalog): boolean =>
  catalog.indexes.includes(nameIn(catalog, 'runs_running')) &&
  catalog.tables.includes(nameIn(catalog, 'idempotency_keys'));
