import { z } from 'zod';
import { ConfigError } from '../../src/support/errors.ts';
import { isObject } from '../../src/support/json.ts';
import { asWord, claimName, matcher, quote, suggestion } from '../../src/support/text.ts';
import { isWebUrl } from '../../src/support/urls.ts';
import { PLACEHOLDER } from '../http/url.ts';
import type { Documents, SpecPart } from './documents.ts';
import { addressIn } from './swagger.ts';

const METHODS = ['get', 'head', 'post', 'put', 'patch', 'delete', 'options'];
const MAX_NAME_CHARS = 150;

export interface Operation {
  /** Unique in the spec. */
  name: string;
  method: string;
  path: string;
  part: SpecPart;
  /** The path's own entry, whose parameters and servers all its operations share. */
  pathItem: SpecPart;
}

/** `onFault` is told of each path or operation that cannot be read. */
export async function operationsIn(
  root: SpecPart,
  documents: Documents,
  onFault: (fault: ConfigError) => void,
): Promise<Operation[]> {
  checkVersion(root);
  const objectAt = async (given: SpecPart) => {
    try {
      const part = await documents.follow(given);
      if (isObject(part.value ?? {})) return part;
      throw part.fault('must be an object');
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return void onFault(error);
    }
  };
  const found: Omit<Operation, 'name'>[] = [];
  for (const [key, entry] of (await documents.follow(root.at('paths'))).entries()) {
    const pathItem = key.startsWith('x-') ? undefined : await objectAt(entry);
    if (!pathItem) continue;
    for (const [method, given] of pathItem.entries().filter(([name]) => METHODS.includes(name))) {
      const part = await objectAt(given);
      if (part?.value) found.push({ method: method.toUpperCase(), path: key.replace(/^\/?/, '/'), part, pathItem });
    }
  }
  return named(found);
}

function checkVersion(root: SpecPart): void {
  const version = root.at(root.at('swagger').value ? 'swagger' : 'openapi');
  if (version.value === undefined) throw root.fault('this is not an OpenAPI document: it has no "openapi" field');
  // YAML reads an unquoted 3.0 as the number 3.
  if (!/^([23]$|(2\.0|3\.[012])\b)/.test(String(version.value)))
    throw version.fault(`version ${quote(String(version.value))} is not supported. Use 2.0, or 3.0 to 3.2.`);
}

function named(operations: Omit<Operation, 'name'>[]): Operation[] {
  const ids = operations.map(({ part }) =>
    String(part.at('operationId').value ?? '')
      .replace(/[*\p{Cc}]/gu, '_')
      .slice(0, MAX_NAME_CHARS),
  );
  // Given ids are taken first, so that no made-up name displaces one.
  const taken = new Set(ids);
  const unused = new Set(ids);
  return operations.map((operation, at) => {
    const id = ids[at];
    if (id && unused.delete(id)) return { ...operation, name: id };
    const wanted = id || asWord(`${operation.method.toLowerCase()} ${operation.path}`).slice(0, MAX_NAME_CHARS);
    return { ...operation, name: claimName(wanted, taken) };
  });
}

export function included(operations: Operation[], patterns: string[], root: SpecPart): Operation[] {
  const names = operations.map(({ name }) => name);
  const wanted = new Set(
    patterns.flatMap((pattern) => {
      const matches = names.filter(matcher(pattern));
      if (matches.length > 0) return matches;
      throw root.fault(`no operation matches ${quote(pattern)} in "include".${suggestion(pattern, names)}`);
    }),
  );
  return operations.filter(({ name }) => wanted.has(name));
}

const serverSchema = z.object({ url: z.string() });

/** The first of the nearest `servers`. A relative one starts from the spec's own address. */
export function serverOf({ part, pathItem }: Operation, root: SpecPart): URL {
  const server = [part, pathItem, root].map((level) => level.at('servers', '0')).find(({ value }) => value);
  const address = (server?.as(serverSchema).url ?? addressIn(root, part)).replace(PLACEHOLDER, (whole, name: string) =>
    String(server?.at('variables', name, 'default').value ?? whole),
  );
  const url = !address.includes('{') && URL.canParse(address, root.url.href) && new URL(address, root.url);
  if (url && isWebUrl(url)) return url;
  throw (server ?? root.at('servers')).fault(
    'there is no complete http or https address. Set "baseUrl" in the config.',
  );
}
