import type { Inspection } from '../documents/inspect.ts';
import { Refusal } from '../protocol/refusal.ts';
import { clock } from '../support/clock.ts';
import { nextTurn } from '../support/event-loop.ts';
import { isId, newId } from '../support/ids.ts';
import { ABOVE_ALL_IDS, type Database, encodeOwner, type Sql, type Value } from './database.ts';
import { addHold, type FileHold, keepHolds, lockContentOf, releaseTicket, removeFile } from './file-holds.ts';
import { hasTombstone } from './tombstones.ts';
import type { Transactions } from './transactions.ts';
import type { Trash } from './trash.ts';

/** The size of every piece but a content's last. A multiple of three, so that pieces become base64 one by one. */
export const PIECE_BYTES = 255 * 1024;

/** The piece that holds the text which was taken from a document. */
export const TEXT_PIECE = -1;

const PIECES_PER_CHECKPOINT = 4;

/** A content that is not complete by then has lost its writer. */
const DRAFT_MS = 3_600_000;

export interface ContentFacts extends Omit<Inspection, 'text'> {
  size: number;
  /** Of its text as UTF-8. Absent where it has none. */
  textBytes?: number;
  /** Its bytes are its text, which is therefore not stored again. */
  isPlain?: true;
}

/** Bytes, which an owner has once however many files have them. */
export interface Content extends ContentFacts {
  contentId: string;
  hash: string;
}

export interface StoredFile extends Content {
  id: string;
  name: string;
  isListed: boolean;
  createdAt: number;
}

/** A content that is being written. */
export interface Draft {
  contentId: string;
  owner: string;
  size: number;
}

export interface NewFile {
  owner: string;
  name: string;
  type: string;
  /** Files of one content and one origin are one file. Each upload has an origin of its own. */
  origin: string;
  isListed: boolean;
  hold(fileId: string): FileHold;
}

export class FileGone extends Refusal {
  constructor() {
    super('not_found', 'The file was deleted while it was being read.');
  }
}

type ContentRow = { content_id: string; hash: string; facts: string };
type FileRow = ContentRow & { id: string; name: string; type: string; is_listed: number; created_at: number };

const FILES = `SELECT files.id, name, type, is_listed, created_at, content_id, hash, facts
  FROM files JOIN file_contents ON file_contents.id = content_id`;

/** Files, and their bytes in pieces. No statement here handles more than one piece. */
export class FileStore {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #trash: Trash;
  #piecesWritten = 0;

  constructor(database: Database, transactions: Transactions, trash: Trash) {
    this.#database = database;
    this.#transactions = transactions;
    this.#trash = trash;
  }

  /** Without an owner, anyone's: for ids that the server itself has written. */
  async find(id: string, owner?: string): Promise<StoredFile | undefined> {
    if (!isId(id)) return undefined;
    const [file] = await (owner === undefined
      ? select(this.#database, 'files.id = ?', id)
      : select(this.#database, 'files.id = ? AND files.owner = ?', id, encodeOwner(owner)));
    return file;
  }

  /** The newest first. */
  list(owner: string, limit: number, before = ABOVE_ALL_IDS): Promise<StoredFile[]> {
    const condition = 'files.owner = ? AND is_listed = 1 AND files.id < ? ORDER BY files.id DESC LIMIT ?';
    return select(this.#database, condition, encodeOwner(owner), before, limit);
  }

  /** Those that are not listed too, the oldest first. */
  ofOwner(owner: string, limit: number, after = ''): Promise<StoredFile[]> {
    const condition = 'files.owner = ? AND files.id > ? ORDER BY files.id LIMIT ?';
    return select(this.#database, condition, encodeOwner(owner), after, limit);
  }

  async findContent(owner: string, hash: string): Promise<Content | undefined> {
    const [row] = await this.#database.all<ContentRow>(
      'SELECT id AS content_id, hash, facts FROM file_contents WHERE owner = ? AND hash = ?',
      encodeOwner(owner),
      hash,
    );
    return row && contentOf(row);
  }

  async readPiece(contentId: string, position: number): Promise<Buffer> {
    // SQLite answers at once, so a loop over pieces would otherwise let nothing else run.
    await nextTurn();
    const [piece] = await this.#database.all<{ bytes: Uint8Array }>(
      'SELECT bytes FROM file_pieces WHERE content_id = ? AND position = ?',
      contentId,
      position,
    );
    if (piece) return Buffer.from(piece.bytes.buffer, piece.bytes.byteOffset, piece.bytes.length);
    const stillThere = await this.#database.all('SELECT 1 FROM file_contents WHERE id = ?', contentId);
    throw stillThere.length > 0 ? new Error(`The content ${contentId} has lost a piece.`) : new FileGone();
  }

  async *read({ contentId, size }: Pick<Content, 'contentId' | 'size'>): AsyncIterable<Buffer> {
    for (let position = 0; position * PIECE_BYTES < size; position++) yield await this.readPiece(contentId, position);
  }

  /** A content begins in the trash, and leaves it when complete. So whatever stops its writer, nothing stays behind. */
  async beginDraft(owner: string): Promise<Draft> {
    const id = newId();
    await this.#database.run(
      `INSERT INTO trash (id, kind, owner, due_at) VALUES (?, 'content', ?, ?)`,
      id,
      encodeOwner(owner),
      clock.now() + DRAFT_MS,
    );
    return { contentId: id, owner, size: 0 };
  }

  async writePiece({ contentId, owner }: Draft, position: number, bytes: Uint8Array): Promise<void> {
    await this.#transactions.repeatable({ owner }, async (sql) => {
      await lockDraft(sql, contentId);
      await sql.run(
        'INSERT INTO file_pieces (content_id, position, bytes) VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
        contentId,
        position,
        bytes,
      );
    });
    if (++this.#piecesWritten % PIECES_PER_CHECKPOINT === 0) await this.#database.checkpoint();
  }

  /** Erases a draft that was not completed. */
  async endDraft({ contentId, owner }: Draft): Promise<void> {
    if (await this.#database.run('UPDATE trash SET due_at = 0 WHERE id = ?', contentId)) await this.#trash.empty(owner);
  }

  /** Makes a file of a draft. If the same bytes have arrived meanwhile, the file has those, and the draft stays one. */
  complete({ contentId, hash, ...facts }: Content, file: NewFile): Promise<StoredFile> {
    return this.#addOnce(file, async (sql, id) => {
      const existing = await addFile(sql, id, hash, file);
      if (existing) return existing;
      await lockDraft(sql, contentId);
      await sql.run('DELETE FROM trash WHERE id = ?', contentId);
      await sql.run(
        'INSERT INTO file_contents (id, owner, hash, facts) VALUES (?, ?, ?, ?)',
        contentId,
        encodeOwner(file.owner),
        hash,
        JSON.stringify(facts),
      );
      return (await addFile(sql, id, hash, file)) as StoredFile;
    });
  }

  /** Makes a file of bytes that the owner has already. Nothing, if they have just gone. */
  reuse(hash: string, file: NewFile): Promise<StoredFile | undefined> {
    return this.#addOnce(file, (sql, id) => addFile(sql, id, hash, file));
  }

  /** Nothing, if the owner has no such file. */
  async hold(id: string, owner: string, hold: FileHold): Promise<StoredFile | undefined> {
    if (!isId(id)) return undefined;
    return this.#transactions.repeatable({ owner }, async (sql) => {
      await lockContentOf(sql, id);
      const [file] = await select(sql, 'files.id = ? AND files.owner = ?', id, encodeOwner(owner));
      if (file) await addHold(sql, id, hold);
      return file;
    });
  }

  /** The ticket's files stay for as long as the run does. */
  keep(ticket: string, owner: string, runId: string): Promise<void> {
    return this.#transactions.repeatable({ owner }, (sql) => keepHolds(sql, ticket, runId));
  }

  /** Lets go of what no run has kept. */
  async release(ticket: string, owner: string): Promise<void> {
    if (await releaseTicket(this.#database, ticket)) await this.#trash.empty(owner);
  }

  async delete(id: string, owner: string): Promise<void> {
    await this.#transactions.repeatable({ owner }, (sql) => removeFile(sql, id));
    await this.#trash.empty(owner);
  }

  /** Every try gives a new file the same id, so one that was deleted after a lost reply is not made again. */
  async #addOnce<T>({ owner }: NewFile, add: (sql: Sql, id: string) => Promise<T>): Promise<T> {
    const id = newId();
    const { added } = await this.#transactions.commit<{ added: T }>({ owner }, async (sql, inDoubt) => {
      const added = await add(sql, id);
      if (inDoubt && (await hasTombstone(sql, id))) throw deletedMeanwhile();
      return { added };
    });
    return added;
  }
}

const deletedMeanwhile = () => new Refusal('not_found', 'The file was deleted while it was being stored.');

async function addFile(sql: Sql, idIfNew: string, hash: string, file: NewFile): Promise<StoredFile | undefined> {
  const { name, type, origin, isListed } = file;
  const owner = encodeOwner(file.owner);
  const [content] = await sql.all<{ id: string }>(
    `SELECT id FROM file_contents WHERE owner = ? AND hash = ? ${sql.forUpdate}`,
    owner,
    hash,
  );
  if (!content) return undefined;
  const [same] = await select(sql, 'content_id = ? AND origin = ?', content.id, origin);
  const id = same?.id ?? idIfNew;
  if (!same) {
    await sql.run(
      'INSERT INTO files (id, owner, content_id, name, type, origin, is_listed, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
      id,
      owner,
      content.id,
      JSON.stringify(name),
      type,
      origin,
      Number(isListed),
      clock.now(),
    );
  }
  await addHold(sql, id, file.hold(id));
  return same ?? (await select(sql, 'files.id = ?', id))[0];
}

async function lockDraft(sql: Sql, id: string): Promise<void> {
  const found = await sql.all(`SELECT 1 FROM trash WHERE id = ? AND due_at > ? ${sql.forUpdate}`, id, clock.now());
  if (found.length === 0) throw deletedMeanwhile();
}

async function select(sql: Sql, condition: string, ...values: Value[]): Promise<StoredFile[]> {
  const rows = await sql.all<FileRow>(`${FILES} WHERE ${condition}`, ...values);
  return rows.map((row) => ({
    ...contentOf(row),
    id: row.id,
    name: JSON.parse(row.name),
    type: row.type,
    isListed: row.is_listed === 1,
    createdAt: row.created_at,
  }));
}

const contentOf = ({ content_id, hash, facts }: ContentRow): Content => ({
  ...JSON.parse(facts),
  contentId: content_id,
  hash,
});
