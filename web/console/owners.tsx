import { useState } from 'preact/hooks';
import type { UsageRow } from '../../client/index.ts';
import { ActionButton, Failure } from '../parts/buttons.tsx';
import { Dialog, focus, submitting } from '../parts/forms.tsx';
import { useAction } from '../state/action.ts';
import { save } from '../state/files.ts';
import { client } from '../state/server.ts';
import { linkTo, type Query } from './address.ts';
import { reload, Shown, useLoaded } from './loading.tsx';
import { measureColumns } from './measures.ts';
import { Backfilling, type Column, Empty, Heading, OwnerLink, Pager, Table } from './parts.tsx';

const FIGURES = measureColumns((row: UsageRow) => row);

const BY_OWNER: Column<UsageRow>[] = [
  { name: 'Owner', cell: ({ owner }) => (owner ? <OwnerLink owner={owner} /> : 'Erased owners') },
  ...FIGURES,
];

const BY_MONTH: Column<UsageRow>[] = [{ name: 'Month (UTC)', cell: ({ month }) => month }, ...FIGURES];

export const OwnersScreen = ({ query: { owner, cursor } }: { query: Query }) =>
  owner ? <Owner key={owner} owner={owner} /> : <AllOwners cursor={cursor} />;

function AllOwners({ cursor }: { cursor?: string }) {
  const [name, setName] = useState('');
  const from = new Date().toJSON().slice(0, 7);
  const usage = useLoaded(() => client.admin.usage({ from, group_by: 'owner', limit: 100, cursor }), [cursor]);
  const open = () => {
    location.hash = linkTo('owners', { owner: name.trim() });
  };
  return (
    <>
      <Heading title="Owners" />
      <form class="filters" onSubmit={submitting(open)}>
        <label class="wide">
          Owner
          <input
            required
            placeholder="The exact name"
            autocapitalize="off"
            value={name}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <button type="submit">Open</button>
      </form>
      <h2>This month</h2>
      <Shown of={usage}>
        {(page) => (
          <>
            <Backfilling of={page} />
            {page.data.length > 0 ? (
              <Table label="Owners" columns={BY_OWNER} rows={page.data} keyOf={({ owner }) => owner ?? ''} />
            ) : (
              <Empty>Nobody has had a run this month.</Empty>
            )}
            <Pager next={page.next_cursor} />
          </>
        )}
      </Shown>
    </>
  );
}

function Owner({ owner }: { owner: string }) {
  const [erasure, setErasure] = useState<'asked' | 'done'>();
  const usage = useLoaded(() => client.admin.usage({ owner, group_by: 'month' }), owner);
  return (
    <>
      <Heading title={owner}>
        <span class="row">
          <a class="button" href={linkTo('runs', { owner })}>
            Runs
          </a>
          <a class="button" href={linkTo('overview', { owner, days: '30' })}>
            Plots
          </a>
        </span>
      </Heading>
      {erasure === 'done' && (
        <p class="banner" role="status">
          This owner has been erased.
        </p>
      )}
      <Shown of={usage}>
        {(page) => (
          <>
            <Backfilling of={page} />
            {page.data.length > 0 ? (
              <Table label="Usage" columns={BY_MONTH} rows={page.data} keyOf={({ month }) => month ?? ''} />
            ) : (
              <Empty>No usage is recorded under this name.</Empty>
            )}
          </>
        )}
      </Shown>
      <section class="card padded row end">
        <div class="grow">
          <h2>Export</h2>
          <p class="quiet">All that this owner has, as JSON lines: conversations, runs, files and usage.</p>
        </div>
        <ActionButton does={() => download(owner)}>Export</ActionButton>
      </section>
      <section class="card padded row end">
        <div class="grow">
          <h2>Erase</h2>
          <p class="quiet">Stops their runs and deletes all that they have. Their usage is kept without their name.</p>
        </div>
        <button type="button" class="danger" onClick={() => setErasure('asked')}>
          Erase…
        </button>
      </section>
      {erasure === 'asked' && <Erasure owner={owner} onEnd={setErasure} />}
    </>
  );
}

async function download(owner: string): Promise<void> {
  const exported = await client.admin.exportOwner(owner);
  const lines: string[] = [];
  try {
    for await (const line of exported) lines.push(`${JSON.stringify(line)}\n`);
  } catch (error) {
    throw new Error(`Nothing was saved. ${(error as Error).message}`);
  }
  save(new Blob(lines), `${owner}.jsonl`);
}

function Erasure({ owner, onEnd }: { owner: string; onEnd(outcome?: 'done'): void }) {
  const [typed, type] = useState('');
  const action = useAction('inline');
  async function erase() {
    if (typed.trim().normalize() !== owner.trim().normalize()) throw new Error("That is not this owner's name.");
    await client.admin.deleteOwner(owner);
    onEnd('done');
    reload();
  }
  return (
    <Dialog title="Erase this owner?" onClose={() => onEnd()}>
      <form class="stack" {...action.form(erase)}>
        <p>
          All runs, conversations, files and sign-ins of{' '}
          <strong>
            <bdi>{owner}</bdi>
          </strong>{' '}
          will be gone for good.
        </p>
        <label class="stack">
          Type the name to confirm
          <input
            ref={focus}
            type="text"
            autocomplete="off"
            autocapitalize="off"
            value={typed}
            onInput={(event) => type(event.currentTarget.value)}
          />
        </label>
        <Failure of={action} />
        <div class="row end">
          <button class="danger" {...action.submit}>
            Erase for good
          </button>
        </div>
      </form>
    </Dialog>
  );
}
