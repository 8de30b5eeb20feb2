import { z } from 'zod';
import { deliveryFault, unquoted } from './as-delivered.ts';
import { ConfigError } from './errors.ts';
import { quote } from './text.ts';

export type Env = Record<string, string | undefined>;

/** Every setting is read through this. A blank variable counts as unset. */
export function textSetting(env: Env, name: string): string | undefined {
  const delivered = env[name] ?? '';
  const fault = deliveryFault(delivered);
  if (fault) throw new ConfigError(`${name}: ${fault}`);
  return unquoted(delivered) || undefined;
}

export function wholeSetting(env: Env, name: string, min: number, max: number): number | undefined {
  const text = textSetting(env, name);
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new ConfigError(`${name}: must be a whole number from ${min} to ${max}, not ${quote(text)}`);
}

export function switchSetting(env: Env, name: string): boolean | undefined {
  const text = textSetting(env, name);
  if (text === undefined) return undefined;
  const { data } = z.stringbool().safeParse(text);
  if (data !== undefined) return data;
  throw new ConfigError(`${name}: must be true or false, not ${quote(text)}`);
}

/** The error leaves the value out, because an address may hold a password. */
export function urlSetting(env: Env, name: string): URL | undefined {
  const text = textSetting(env, name);
  if (text === undefined) return undefined;
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new ConfigError(`${name}: must be an address that starts with http:// or https://`);
}
