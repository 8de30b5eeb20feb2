#!/usr/bin/env node
import { dirname, resolve } from 'node:path';
import { ConfigError } from '../src/support/errors.ts';
import { findConfigFile, readConfigFile } from './config-file.ts';
import { loadDotEnv } from './dot-env.ts';
import { readSettings } from './settings.ts';
import type { Setup } from './setup.ts';

const USAGE = `Usage:
  stepstream          serves on HOST and PORT
  stepstream dev      serves with a readable log, and restarts when the config, its imports or .env change
  stepstream check    loads the config, connects every tool source, and says what works
  stepstream migrate  creates or updates the tables in DATABASE_URL, and exits
  stepstream backup FILE
                      copies the SQLite store to FILE, also while a server is using it
  stepstream copy-store sqlite:PATH postgres://…
                      copies a stopped server's data into an empty PostgreSQL database

Settings come from the environment and from .env; tools and providers from
stepstream.config.mjs in the working directory.`;

async function readSetup(): Promise<Setup> {
  loadDotEnv();
  const { env } = process;
  const settings = readSettings(env);
  // Before the config file is loaded, which may fetch something itself.
  (await import('./network.ts')).proxyGlobalFetch(env);
  const file = findConfigFile(env.STEPSTREAM_CONFIG);
  const written = file ? await readConfigFile(file) : {};
  const { checkConfig } = await import('./config.ts');
  return {
    env,
    settings,
    config: checkConfig(written, file ?? 'config'),
    baseDir: resolve(dirname(file ?? '.')),
  };
}

/** A command is loaded after its setup has been read, so that a mistake there is reported at once. */
async function main([command, ...args]: string[]): Promise<void> {
  if (command === undefined) {
    const setup = await readSetup();
    return (await import('./serve.ts')).serve(setup);
  }
  if (command === 'dev') return (await import('./dev/index.ts')).dev();
  if (command === 'check') {
    const setup = await readSetup();
    process.exit((await (await import('./check.ts')).check(setup)) ? 0 : 1);
  }
  if (command === 'migrate' || command === 'backup') {
    loadDotEnv();
    const settings = readSettings(process.env);
    const { migrateCommand, backupCommand } = await import('./store-commands.ts');
    return (command === 'migrate' ? migrateCommand : backupCommand)(args, settings);
  }
  if (command === 'copy-store') return (await import('./store-commands.ts')).copyStoreCommand(args);
  if (['help', '--help', '-h'].includes(command)) return console.log(USAGE);
  throw new ConfigError(`Unknown command "${command}".\n\n${USAGE}`);
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error instanceof ConfigError ? error.message : error);
  process.exit(1);
});
