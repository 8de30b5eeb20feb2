import type { HTTPMethods, RouteOptions } from 'fastify';
import type { Guest } from '../routes/guest.ts';

/** What the Fastify plugin needs of a server, and its users do not. */
export const mounts = new WeakMap<object, { guest: Guest; paths: Map<string, HTTPMethods[]> }>();

/** The methods for each path. From its first parameter on a path is a wildcard, since a host limits parameters' length. */
export function pathsOf(routes: RouteOptions[]): Map<string, HTTPMethods[]> {
  const hasCors = routes.some(({ method }) => method === 'OPTIONS');
  const paths = new Map<string, HTTPMethods[]>();
  for (const { method, url } of routes.filter(({ method }) => method !== 'OPTIONS')) {
    const path = url.replace(/[:*].*/, '*');
    paths.set(path, [...new Set([paths.get(path) ?? [], method, hasCors ? 'OPTIONS' : []].flat())]);
  }
  return paths;
}
