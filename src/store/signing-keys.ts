import { randomBytes } from 'node:crypto';
import type { Database } from './database.ts';

/** A random key that all nodes share. The first to ask makes it, so no operator has to. */
export async function signingKey(database: Database, name: string): Promise<string> {
  const [stored] = await database.all<{ secret: string }>('SELECT secret FROM signing_keys WHERE name = ?', name);
  if (stored) return stored.secret;
  const secret = randomBytes(32).toString('base64url');
  await database.run('INSERT INTO signing_keys (name, secret) VALUES (?, ?) ON CONFLICT DO NOTHING', name, secret);
  return signingKey(database, name);
}
