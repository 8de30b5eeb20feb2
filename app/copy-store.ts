import { existsSync } from 'node:fs';
import { copyStore } from '../src/store/copy.ts';
import { isPostgres, sqlitePathOf } from '../src/store/store.ts';
import { ConfigError } from '../src/support/errors.ts';

export async function copyStoreCommand([from = '', to = '']: string[]): Promise<void> {
  const path = sqlitePathOf(from);
  if (!isPostgres(to)) throw new ConfigError('Usage: stepstream copy-store sqlite:PATH postgres://…');
  if (!existsSync(path))
    throw new ConfigError('The source must be a SQLite file that exists, such as sqlite:data/stepstream.db.');
  const { runs, conversations, messages } = await copyStore(`sqlite:${path}`, to);
  console.log(`Copied ${runs} runs, ${conversations} conversations and ${messages} messages.`);
}
