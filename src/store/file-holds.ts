import { clock } from '../support/clock.ts';
import type { Sql } from './database.ts';
import { leaveTombstone } from './tombstones.ts';

// A file lives for as long as something holds it: a run that uses it, or for a while an upload or a request on its way in.
// Whoever adds a hold or removes a file first locks the file's content, so bytes never go from under a new use.

export interface FileHold {
  /** Names the holds that were taken together. An upload's own is the id of its file. */
  ticket: string;
  expiresAt: number;
}

export async function lockContentOf(sql: Sql, fileId: string): Promise<{ id: string; owner: string } | undefined> {
  const [content] = await sql.all<{ id: string; owner: string }>(
    `SELECT id, owner FROM file_contents WHERE id = (SELECT content_id FROM files WHERE id = ?) ${sql.forUpdate}`,
    fileId,
  );
  return content;
}

export async function addHold(sql: Sql, fileId: string, { ticket, expiresAt }: FileHold): Promise<void> {
  await sql.run(
    'INSERT INTO file_holds (ticket, file_id, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
    ticket,
    fileId,
    expiresAt,
  );
}

/** Gives a ticket's holds to a run, unless that has been deleted. An upload that is used needs its own hold no more. */
export async function keepHolds(sql: Sql, ticket: string, runId: string): Promise<void> {
  if ((await sql.all(`SELECT 1 FROM runs WHERE id = ? ${sql.forUpdate}`, runId)).length === 0) return;
  await sql.run('UPDATE file_holds SET run_id = ?, expires_at = NULL WHERE ticket = ?', runId, ticket);
  await sql.run('DELETE FROM file_holds WHERE ticket IN (SELECT file_id FROM file_holds WHERE ticket = ?)', ticket);
}

export async function releaseTicket(sql: Sql, ticket: string): Promise<boolean> {
  return (await sql.run('UPDATE file_holds SET expires_at = 0 WHERE ticket = ? AND run_id IS NULL', ticket)) > 0;
}

export async function releaseRun(sql: Sql, runId: string): Promise<void> {
  await sql.run('UPDATE file_holds SET run_id = NULL, expires_at = 0 WHERE run_id = ?', runId);
}

/** Removes some holds that have expired, and each file that is left with none. Returns how many files it looked at. */
export async function dropExpiredHolds(sql: Sql, limit: number, owner?: string): Promise<number> {
  const now = clock.now();
  const expired = await sql.all<{ file_id: string }>(
    `SELECT file_id FROM file_holds WHERE expires_at <= ?
     ${owner ? 'AND (SELECT owner FROM files WHERE id = file_id) = ?' : ''} LIMIT ?`,
    now,
    ...(owner ? [owner] : []),
    limit,
  );
  for (const { file_id: id } of expired) {
    await lockContentOf(sql, id);
    await sql.run('DELETE FROM file_holds WHERE file_id = ? AND expires_at <= ?', id, now);
    if ((await sql.all('SELECT 1 FROM file_holds WHERE file_id = ? LIMIT 1', id)).length === 0)
      await removeFile(sql, id);
  }
  return expired.length;
}

/** Its content goes to the trash, unless another file has it too. */
export async function removeFile(sql: Sql, id: string): Promise<void> {
  const content = await lockContentOf(sql, id);
  await sql.run('DELETE FROM file_holds WHERE file_id = ?', id);
  await sql.run('DELETE FROM files WHERE id = ?', id);
  await leaveTombstone(sql, id);
  if (!content || (await sql.all('SELECT 1 FROM files WHERE content_id = ? LIMIT 1', content.id)).length > 0) return;
  await sql.run('DELETE FROM file_contents WHERE id = ?', content.id);
  await sql.run(`INSERT INTO trash (id, kind, owner, due_at) VALUES (?, 'content', ?, 0)`, content.id, content.owner);
}
