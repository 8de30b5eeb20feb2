import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { AdminRun, Span } from '../../client/index.ts';
import { Icon } from '../parts/icon.tsx';
import { client } from '../state/server.ts';
import { duration, inWords, whole } from './format.ts';
import { Shown, useLoaded } from './loading.tsx';
import { Empty } from './parts.tsx';
import { hasEnded } from './runs.tsx';
import { SpanDetails } from './span-details.tsx';
import { type TimeScale, timeScaleOf, timesOf } from './time-scale.ts';

const TICKS = [0, 0.25, 0.5, 0.75, 1];

const KINDS: Partial<Record<Span['type'], string>> = { model_call: 'Model', tool_call: 'Tool', user: 'Message' };

const share = (part: number) => `${part * 100}%`;

export const useRun = (id: string) =>
  useLoaded<AdminRun>(() => client.admin.runs.get(id, { files: 'ids' }), id, { everyMs: 2000, until: hasEnded });

export function Timeline({ run }: { run: AdminRun }) {
  if (run.timeline.length === 0)
    return <Empty>{hasEnded(run) ? 'The run ended before it had done anything.' : 'Nothing has happened yet.'}</Empty>;
  // The reader's clock may be behind the server's.
  const latest = run.timeline.reduce((last, span) => Math.max(last, ...timesOf(span, 0)), 0);
  const end = Math.max(latest, run.ended_at ? Date.parse(run.ended_at) : Date.now());
  const scale = timeScaleOf(run.timeline, Date.parse(run.created_at), end);
  return (
    <section class="card timeline" aria-label="Timeline">
      <header>
        <h2>Timeline {scale.isShortened && <small class="quiet">Long waits are drawn shorter</small>}</h2>
        <div class="axis" aria-hidden="true">
          {TICKS.map((place) => (
            <span key={place} style={{ left: share(place), translate: share(-place) }}>
              {duration(scale.timeAt(place) - scale.start)}
            </span>
          ))}
        </div>
      </header>
      <Spans run={run} scale={scale} depth={0} />
    </section>
  );
}

interface Layout {
  scale: TimeScale;
  /** How many runs are above this one. */
  depth: number;
}

function Spans({ run, ...layout }: { run: AdminRun } & Layout) {
  return (
    <ol style={{ '--depth': layout.depth }}>
      {run.timeline.map((span) => (
        <Row key={keyOf(span)} span={span} {...layout}>
          {span.type === 'child' && <Child id={span.run_id} {...layout} />}
          <div class="details">
            <SpanDetails run={run} span={span} />
          </div>
        </Row>
      ))}
    </ol>
  );
}

/** A row that is open stays so while the run adds others. */
const keyOf = (span: Span) => (span.type === 'model_call' ? span.n : [span.type, span.step_id, span.started_at].join());

const Child = ({ id, scale, depth }: { id: string } & Layout) => (
  <Shown of={useRun(id)}>{(run) => <Spans run={run} scale={scale} depth={depth + 1} />}</Shown>
);

function Row({ span, scale, children }: { span: Span; children: ComponentChildren } & Layout) {
  const [isOpen, setOpen] = useState(false);
  const { name, note, hasFailed } = captionOf(span);
  const [from, to] = timesOf(span, scale.end);
  const [left, right] = [scale.placeOf(from), scale.placeOf(to)];
  const firstToken = span.type === 'model_call' && span.first_token_at;
  const silence = firstToken ? (scale.placeOf(Date.parse(firstToken)) - left) / (right - left || 1) : 0;
  return (
    <li>
      <details open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary class={`span span-${span.type} ${hasFailed ? 'failed' : ''}`}>
          <span class="caption">
            <Icon name="right" />
            <span class="kind">{KINDS[span.type] ?? inWords(span.type)}</span>
            <bdi title={name}>{name}</bdi>
            <small>{note}</small>
          </span>
          <span class="track">
            <i
              class={span.ended_at ? '' : 'lasting'}
              style={{ '--left': share(left), width: share(right - left), '--silence': share(silence) }}
            />
          </span>
          <small class="lasted">{to > from || !('content' in span) ? duration(to - from) : ''}</small>
        </summary>
        {isOpen && children}
      </details>
    </li>
  );
}

/** What a row says of its span. A failure is in the words too, and not only in the colour. */
function captionOf(span: Span): { name: string; note?: string; hasFailed?: boolean } {
  switch (span.type) {
    case 'model_call': {
      const { model, status, error, usage, purpose } = span;
      const result = status === 'done' ? usage && `${whole(usage.total_tokens)} tokens` : inWords(error ?? status);
      const note = [purpose === 'summary' && 'Summary', result].filter(Boolean).join(' · ');
      return { name: model, note, hasFailed: status === 'failed' || status === 'lost' };
    }
    case 'tool_call':
    case 'child': {
      const hasFailed = span.success === false;
      return { name: span.name, note: hasFailed ? 'Failed' : span.ended_at ? undefined : 'Running', hasFailed };
    }
    case 'wait': {
      const { kind, name, reply, ended_at } = span;
      const outcome = reply && reply !== 'result' ? inWords(reply) : inWords(kind);
      return { name: name ?? inWords(kind), note: !ended_at ? 'Waiting' : name && outcome };
    }
    default:
      return { name: span.content };
  }
}
