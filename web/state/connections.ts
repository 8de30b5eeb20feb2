import type { Connection } from '../../client/index.ts';
import { loadCatalog } from './choices.ts';
import { client, explain, report } from './server.ts';
import { Store } from './store.ts';

/** The MCP servers to which each user signs in. */
export const connections = new Store<{ list?: Connection[]; problem?: string }>({});

const connectedIn = (list: Connection[]) => list.flatMap(({ name, connected }) => (connected ? name : [])).join();

export async function loadConnections(): Promise<void> {
  try {
    const list = await client.connections.list();
    const before = connections.value.list;
    connections.set({ list, problem: undefined });
    // A connection brings its tools with it, and takes them away.
    if (before && connectedIn(before) !== connectedIn(list)) loadCatalog().catch(report);
  } catch (error) {
    connections.set({ problem: explain(error) });
  }
}

export async function disconnect(name: string): Promise<void> {
  await client.connections.delete(name);
  await loadConnections();
}
