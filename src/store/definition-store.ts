import { createHash } from 'node:crypto';
import type { Redact } from '../support/redact.ts';
import { type Database, encodeOwner } from './database.ts';

/** Something that many model calls are sent, such as a tool's description and parameters. */
export interface Definition<Value = unknown> {
  hash: string;
  value: Value;
  /** It is the vendor's own object from the config, in which any field may be a credential. */
  mayHaveSecrets?: true;
}

export const definitionOf = <Value>(value: Value): Definition<Value> => ({
  hash: createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 16),
  value,
});

/** No owner's name is encoded so. */
const SHARED = '';
/** Enough for the tools of a large config. A node that has met more starts again, and asks the database once more. */
const MAX_KNOWN = 50_000;
/** A shorter list is padded, so that there is one statement to prepare. */
const HASHES_AT_ONCE = 32;
const SECRET_FIELD = /authorization|password|secret|(^|[_-])(token|key)$|api_?key|^headers$/i;

/** Each definition once, by its hash. Those that a source has listed for one owner are that owner's, and go with them. */
export class DefinitionStore {
  readonly #database: Database;
  /** The shared ones that are stored, or on their way. They are never deleted. */
  readonly #known = new Map<string, Promise<void> | undefined>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** Gives nothing to wait for where this node knows that all are stored. */
  keep(
    runId: string,
    { shared, owners }: Record<'shared' | 'owners', Definition[]>,
    redact: Redact,
  ): Promise<unknown> | undefined {
    const unknown = shared.filter(({ hash }) => !this.#known.has(hash));
    if (unknown.length > 0) this.#keepShared(unknown, redact);
    const writes = shared.flatMap(({ hash }) => this.#known.get(hash) ?? []);
    if (owners.length > 0) writes.push(this.#keepOwners(runId, owners, redact));
    return writes.length > 0 ? Promise.all(writes) : undefined;
  }

  /** By hash, those of them that are there. */
  async read(owner: string, hashes: string[]): Promise<Map<string, unknown>> {
    const rows = await this.#select<{ body: string }>('body', 'owner IN (?, ?)', [SHARED, encodeOwner(owner)], hashes);
    return new Map(rows.map(({ hash, body }) => [hash, JSON.parse(body)]));
  }

  #keepShared(definitions: Definition[], redact: Redact): void {
    if (this.#known.size > MAX_KNOWN) this.#known.clear();
    const write = async () => {
      for (const definition of await this.#missing(definitions, '?', SHARED))
        await this.#database.run(
          'INSERT INTO definitions (owner, hash, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
          ...[SHARED, definition.hash, bodyOf(definition, redact)],
        );
    };
    const writing = write();
    for (const { hash } of definitions) {
      this.#known.set(hash, writing);
      writing.then(
        () => this.#known.set(hash, undefined),
        () => this.#known.delete(hash),
      );
    }
  }

  /** Any node may erase an owner, so none can know that theirs are still there. Once the run has gone, nothing is written. */
  async #keepOwners(runId: string, definitions: Definition[], redact: Redact): Promise<void> {
    for (const definition of await this.#missing(definitions, '(SELECT owner FROM runs WHERE id = ?)', runId))
      await this.#database.run(
        `INSERT INTO definitions (owner, hash, body) SELECT owner, ?, ? FROM runs WHERE id = ? ${this.#database.forUpdate}
         ON CONFLICT DO NOTHING`,
        ...[definition.hash, bodyOf(definition, redact), runId],
      );
  }

  async #missing(definitions: Definition[], owner: string, value: string): Promise<Definition[]> {
    const hashes = definitions.map(({ hash }) => hash);
    const stored = new Set((await this.#select('owner', `owner = ${owner}`, [value], hashes)).map(({ hash }) => hash));
    return definitions.filter(({ hash }) => !stored.has(hash));
  }

  async #select<Row>(column: string, condition: string, values: string[], hashes: string[]) {
    const rows: (Row & { hash: string })[] = [];
    for (let at = 0; at < hashes.length; at += HASHES_AT_ONCE) {
      const some = Array.from({ length: HASHES_AT_ONCE }, (_, offset) => hashes[at + offset] ?? '');
      const statement = `SELECT hash, ${column} FROM definitions WHERE ${condition} AND hash IN (${some.map(() => '?').join()})`;
      rows.push(...(await this.#database.all<Row & { hash: string }>(statement, ...values, ...some)));
    }
    return rows;
  }
}

function bodyOf({ value, mayHaveSecrets }: Definition, redact: Redact): string {
  return JSON.stringify(value, (field, inner: unknown) => {
    const isSecret = mayHaveSecrets && SECRET_FIELD.test(field) && (typeof inner === 'string' || field === 'headers');
    return isSecret ? '[secret]' : typeof inner === 'string' ? redact(inner) : inner;
  });
}
