import type { Caller } from '../policy/caller.ts';
import type { ExportLine, ExportOptions } from '../protocol/export.ts';
import { logAccess } from './admin/audit.ts';
import { ADMINS_VIEW, Export, OWNERS_VIEW, type Sources } from './export.ts';
import type { Runs } from './runs.ts';

type Needs = Sources & { runs: Runs };

/** Exporting and deleting all that an owner has, at their own wish or an admin's. */
export class Owners {
  readonly #deps: Needs;

  constructor(deps: Needs) {
    this.#deps = deps;
  }

  exportOwn({ owner }: Caller): AsyncIterable<ExportLine> {
    return new Export(this.#deps, owner, OWNERS_VIEW);
  }

  export(admin: Caller, owner: string, { view }: ExportOptions): AsyncIterable<ExportLine> {
    logAccess(this.#deps.logger, admin, { action: 'export_owner', owner });
    return new Export(this.#deps, owner, view === 'owner' ? OWNERS_VIEW : ADMINS_VIEW);
  }

  /** Their usage stays, or deleting would lift the limits and cancel the bill. */
  deleteOwn({ owner }: Caller): Promise<void> {
    return this.#erase(owner, { withUsage: false });
  }

  delete(admin: Caller, owner: string): Promise<void> {
    logAccess(this.#deps.logger, admin, { action: 'delete_owner', owner });
    return this.#erase(owner, { withUsage: true });
  }

  async #erase(owner: string, extent: { withUsage: boolean }): Promise<void> {
    const { store, runs, connections } = this.#deps;
    await store.ownerEraser.begin(owner, extent);
    for (const status of ['queued', 'running', 'paused'] as const) {
      const ids = await store.runs.list({ owner, statuses: [status], limit: 1000 });
      // Cancelling gives readers their ending and charges what was used. Whatever it misses is fenced by the delete.
      await Promise.allSettled(ids.map((id) => runs.cancel({ owner }, id)));
    }
    await connections.disconnectAll(owner);
    await store.ownerEraser.finish(owner);
  }
}
