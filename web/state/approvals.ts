import type { RunListing } from '../../client/index.ts';
import { account } from './account.ts';
import type { CallAnswer } from './live-run.ts';
import { allPages } from './reading.ts';
import { client, explain } from './server.ts';
import { Store } from './store.ts';
import type { Pending } from './turn.ts';

/** A call, in anyone's run, that waits for one of the user's roles. */
export interface Waiting {
  key: string;
  run: RunListing;
  pending: Pending;
}

/** The oldest first. `waiting` is absent until it has been loaded. */
export const approvals = new Store<{ waiting?: Waiting[]; problem?: string }>({});

export async function loadApprovals(): Promise<void> {
  const roles = account.value.me?.roles ?? [];
  try {
    const runs = await allPages((cursor) => client.runs.list({ status: 'paused', cursor, limit: 100 }));
    const waiting = runs.reverse().flatMap((run) =>
      (run.pending ?? [])
        .filter(({ kind, role }) => kind === 'approval' && role && roles.includes(role))
        // A call that is approved may wait again, for another role.
        .map((pending) => ({ key: `${run.id} ${pending.step_id} ${pending.role}`, run, pending })),
    );
    approvals.set({ waiting, problem: undefined });
  } catch (error) {
    approvals.set({ problem: explain(error) });
  }
}

/** Answers a call of a run without following it. */
export async function sendAnswer(id: string, answer: CallAnswer): Promise<void> {
  const run = client.follow(id);
  run.close();
  await run.resume({ answers: [answer], background: true });
}

export async function answerWaiting({ key, run: { id } }: Waiting, answer: CallAnswer): Promise<void> {
  await sendAnswer(id, answer);
  approvals.set({ waiting: approvals.value.waiting?.filter((each) => each.key !== key) });
}
