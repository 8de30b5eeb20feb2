import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { submitting } from '../parts/forms.tsx';
import { Icon } from '../parts/icon.tsx';
import { useStore } from '../state/store.ts';
import { address, linkTo, linkWith } from './address.ts';
import { inWords, moment } from './format.ts';

type Parent = { children?: ComponentChildren };

/** The head of a screen. It takes the focus, as the top of a new page would. */
export function Heading({ title, children }: { title: string } & Parent) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Stepstream`;
    heading.current?.focus();
  }, [title]);
  return (
    <header class="heading">
      <h1 ref={heading} tabIndex={-1}>
        {title}
      </h1>
      {children}
    </header>
  );
}

const TONES = {
  good: ['done', 'ok', 'up', 'approved'],
  bad: ['failed', 'failing', 'down', 'given_up', 'lost', 'denied', 'expired'],
  warn: ['paused', 'rejecting', 'resting', 'retrying', 'withheld', 'waiting'],
  busy: ['running', 'queued'],
};

export function Badge({ status }: { status: string }) {
  const [tone = ''] = Object.entries(TONES).find(([, statuses]) => statuses.includes(status)) ?? [];
  return <span class={`badge ${tone}`}>{status === 'ok' ? 'OK' : inWords(status)}</span>;
}

export const Time = ({ of }: { of: string }) => (
  <time dateTime={of} title={of}>
    {moment(of)}
  </time>
);

/** A name that someone else has chosen. Its direction does not spill into the text around it. */
export const NameLink = ({ href, name }: { href: string; name: string }) => (
  <a class="name" href={href} title={name} dir="auto">
    {name}
  </a>
);

export const OwnerLink = ({ owner }: { owner: string }) => <NameLink href={linkTo('owners', { owner })} name={owner} />;

/** An id begins with its time, so its end is what tells it from its neighbours. */
export const RunLink = ({ id }: { id: string }) => (
  <a class="id" href={linkTo('run', { id })} title={id}>
    …{id.slice(-8)}
  </a>
);

/** Those without a value are left out. */
export const Facts = ({ of }: { of: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(of).map(
      ([name, value]) =>
        value !== undefined && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

/** Its content is drawn only once it is open, since a prompt may have hundreds of tools or messages. */
export function Folded({ title, preview, children }: { title: string; preview?: string } & Parent) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="folded" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <Icon name="right" />
        {title}
        <span class="preview">{preview}</span>
      </summary>
      {isOpen && <div class="stack">{children}</div>}
    </details>
  );
}

export const Empty = ({ children }: Parent) => <p class="card empty">{children}</p>;

export const Backfilling = ({ of }: { of: { backfilling?: true } }) =>
  of.backfilling ? (
    <p class="banner">The server is still reading the runs of an earlier release, so some are missing here.</p>
  ) : null;

export const UnreadableRuns = ({ of }: { of: { unreadable?: { id: string; message: string }[] } }) => (
  <>
    {of.unreadable?.map(({ id, message }) => (
      <p key={id} class="banner bad">
        <code>{id}</code> <span>{message}</span>
      </p>
    ))}
  </>
);

export interface Column<Row> {
  name: string;
  cell(row: Row, at: number): ComponentChildren;
  isFigure?: boolean;
}

/** On a phone each row becomes a card, in which a cell shows its `data-name`. */
export function Table<Row>(props: { label: string; columns: Column<Row>[]; rows: Row[]; keyOf(row: Row): string }) {
  const { label, columns, rows, keyOf } = props;
  return (
    <div class="card table records">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ name, isFigure }) => (
              <th key={name} scope="col" class={isFigure ? 'right' : undefined}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={keyOf(row)}>
              {columns.map(({ name, cell, isFigure }) => (
                <td key={name} data-name={name} class={isFigure ? 'right' : undefined}>
                  {cell(row, at)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Pager({ next }: { next: string | null }) {
  const { cursor } = useStore(address).query;
  if (!cursor && !next) return null;
  return (
    <nav class="row end" aria-label="Pages">
      {cursor && (
        <a class="button" href={linkWith({})}>
          First page
        </a>
      )}
      {next && (
        <a
          class="button"
          href={linkWith({ cursor: next })}
          onClick={(click) => click.detail > 1 && click.preventDefault()}
        >
          Next page
        </a>
      )}
    </nav>
  );
}

/** Its fields are the address's query, by their names. A change to either is made in the other. */
export function Filters({ children }: Parent) {
  const { screen, query } = useStore(address);
  const form = useRef<HTMLFormElement>(null);
  const fields = () => [...(form.current?.querySelectorAll<HTMLInputElement>('[name]') ?? [])];
  useLayoutEffect(() => {
    // Setting a date to what it is would end the typing of it.
    for (const field of fields()) if (field.value !== (query[field.name] ?? '')) field.value = query[field.name] ?? '';
  }, [query]);
  const apply = () => {
    location.hash = linkWith(Object.fromEntries(fields().map(({ name, value }) => [name, value.trim()])));
  };
  return (
    <form ref={form} class="filters" aria-label="Filters" onChange={apply} onSubmit={submitting(apply)}>
      {children}
      {Object.keys(query).length > 0 && (
        <a class="button" href={linkTo(screen)}>
          Clear
        </a>
      )}
    </form>
  );
}

type Named = { label: string; name: string };

export const Field = ({ label, name }: Named) => (
  <label>
    {label}
    <input name={name} type="text" placeholder="Any" autocapitalize="off" autocomplete="off" spellcheck={false} />
  </label>
);

export const DateField = ({ label, name }: Named) => (
  <label>
    {label}
    <input name={name} type="date" />
  </label>
);

/** `options` are pairs of a value and its name. */
export const Choice = ({ label, name, options }: Named & { options: string[][] }) => (
  <label>
    {label}
    <select name={name} aria-label={label}>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  </label>
);
