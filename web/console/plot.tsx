import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import Uplot from 'uplot';
import type { Totals } from '../../client/index.ts';
import { figureOf, type Measure } from './measures.ts';

export interface Series {
  name: string;
  color: string;
  points: Totals[];
}

interface Props {
  measure: Measure;
  series: Series[];
  /** For each point: its name on the axis, and in full. */
  times: { tick: string; name: string }[];
}

const HEIGHT = 170;
const GRID = { stroke: '#8883', width: 1 };
const STEPS = [1, 2, 3, 4, 6, 7, 12, 14, 24, 30, 48, 60, 120, 240, 480, 960];
const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

export const Swatch = ({ color }: { color: string }) => <i class="swatch" style={{ background: color }} />;

/** uPlot draws only the canvas. All names go through Preact, and so stay text. */
export function Plot({ measure, series, times }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const drawn = useRef<Uplot>(undefined);
  const [pointedAt, point] = useState<number | null>(null);

  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    const plot = draw(element, { measure, series, times }, point);
    const resizes = new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    drawn.current = plot;
    return () => {
      resizes.disconnect();
      plot.destroy();
    };
  }, [measure, series, times]);

  return (
    // The style sheet gives its colour a transition, whose end says that the theme has changed.
    <div class="plot" onTransitionEnd={() => drawn.current?.redraw()}>
      <div ref={box} role="img" aria-label={`${measure.name} over time. The view “Tables” has the figures.`} />
      {pointedAt !== null && (
        <div class={`tip ${pointedAt < times.length / 2 ? 'to-right' : ''}`}>
          <strong>{times[pointedAt]?.name}</strong>
          {series.map(({ name, color, points }) => (
            <p key={color} class="row">
              <Swatch color={color} />
              <span class="name">{name}</span>
              <b>{points[pointedAt] && figureOf(measure, points[pointedAt])}</b>
            </p>
          ))}
        </div>
      )}
    </div>
  );
}

function draw(element: HTMLElement, { measure, series, times }: Props, onPoint: (at: number | null) => void): Uplot {
  const layers = measure.isSum
    ? stacked(measure, series)
    : series.map(({ color, points }) => ({ color, values: points.map(measure.of) }));
  const style = getComputedStyle(element);
  const axis = { stroke: () => style.color, font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const bars = Uplot.paths.bars?.({ size: [0.72, 36] });
  const options: Uplot.Options = {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
    scales: {
      x: { time: false, range: [-0.5, times.length - 0.5] },
      y: { range: (_, __, most) => [0, most * 1.05 || 1] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 64,
        incrs: STEPS,
        grid: { show: false },
        values: (_, ticks) => ticks.map((at) => times[at]?.tick ?? ''),
      },
      {
        ...axis,
        size: 54,
        space: 34,
        ...(measure.isCount && { incrs: WHOLE_STEPS }),
        grid: GRID,
        values: (_, ticks) => ticks.map((value) => (measure.brief ?? measure.format)(value)),
      },
    ],
    series: [
      {},
      ...layers.map(({ color }) =>
        measure.isSum
          ? { fill: color, width: 0, paths: bars, points: { show: false } }
          : // A point between two gaps has no line, so each has a dot.
            { stroke: color, width: 1.75, points: { show: true, size: 4, fill: color } },
      ),
    ],
  };
  return new Uplot(options, [times.map((_, at) => at), ...layers.map(({ values }) => values)], element);
}

/** Each bar stands on the axis and includes those below it, so the tallest is drawn first. */
function stacked(measure: Measure, series: Series[]) {
  let sums: number[] = [];
  return series
    .map(({ color, points }) => {
      sums = points.map((totals, at) => (sums[at] ?? 0) + (measure.of(totals) ?? 0));
      return { color, values: sums };
    })
    .reverse();
}
