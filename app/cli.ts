#!/usr/bin/env node
import { dirname, resolve } from 'node:path';
import { ConfigError } from '../src/support/errors.ts';
import { check } from './check.ts';
import { checkConfig } from './config.ts';
import { findConfigFile, readConfigFile } from './config-file.ts';
import { copyStoreCommand } from './copy-store.ts';
import { loadDotEnv } from './dot-env.ts';
import type { Setup } from './runtime.ts';
import { serve } from './serve.ts';
import { readSettings } from './settings.ts';

const USAGE = `Usage:
  stepstream          serves on HOST and PORT
  stepstream check    loads the config, connects every tool source, and says what works
  stepstream copy-store sqlite:PATH postgres://…
                      copies a stopped server's data into an empty PostgreSQL database

Settings come from the environment and from .env; tools and providers from
stepstream.config.mjs in the working directory.`;

async function readSetup(): Promise<Setup> {
  loadDotEnv();
  const { env } = process;
  const settings = readSettings(env);
  const file = findConfigFile(env.STEPSTREAM_CONFIG);
  return {
    env,
    settings,
    config: checkConfig(file ? await readConfigFile(file) : {}, file ?? 'config'),
    baseDir: resolve(dirname(file ?? '.')),
  };
}

async function main([command, ...args]: string[]): Promise<void> {
  if (command === undefined) return serve(await readSetup());
  if (command === 'check') process.exit((await check(await readSetup())) ? 0 : 1);
  if (command === 'copy-store') return copyStoreCommand(args);
  if (['help', '--help', '-h'].includes(command)) return console.log(USAGE);
  throw new ConfigError(`Unknown command "${command}".\n\n${USAGE}`);
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error instanceof ConfigError ? error.message : error);
  process.exit(1);
});
