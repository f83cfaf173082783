import uPlot from 'uplot';
import type { Overview, Point } from '../shapes.ts';
import { h, show } from './dom.ts';
import { bytes, duration, short } from './words.ts';

const HEIGHT = 128;
const SPAN_SECS_MIN = 30;
const SERIES_COLOURS = 4;
const dark = matchMedia('(prefers-color-scheme: dark)');

interface Spec {
  readonly title: string;
  readonly format: (value: number) => string;
  readonly series: readonly (readonly [label: string, read: (point: Point) => number | null | undefined])[];
}

function specsOf({ kind, components }: Overview): Spec[] {
  const throughput: Spec = {
    title: 'Throughput',
    format: short,
    series: [[kind === 'topology' ? 'tuples/s' : 'rows/s', (point) => point.rowsPerSecond]],
  };
  if (kind === 'store') return [throughput];
  const latency: Spec = {
    title: kind === 'topology' ? 'Complete latency' : 'Batch latency',
    format: duration,
    series: (['p50', 'p95', 'p99'] as const).map((name) => [name, (point) => point.latency?.[`${name}Ms`]]),
  };
  if (kind === 'topology') {
    return [
      throughput,
      latency,
      { title: 'Pending', format: short, series: [['open trees', (point) => point.pending]] },
    ];
  }
  const sources = components.filter(({ lag }) => lag !== null);
  const lag: Spec = {
    title: 'Source lag',
    format:
      sources.length === 0 ? duration : sources.every(({ lag }) => lag!.unit === 'bytes') ? bytes : short,
    series:
      sources.length === 0
        ? [['behind for', (point) => point.behindMs]]
        : sources.map(({ name }) => [name, ({ lag }) => (Object.hasOwn(lag, name) ? lag[name] : null)]),
  };
  return [throughput, latency, lag];
}

const cssValue = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const colourOf = (series: number): string => cssValue(`--series-${series % SERIES_COLOURS}`);

class Chart {
  readonly #spec: Spec;
  readonly #box = h('div', 'plot');
  readonly #legend = h('p', 'legend');
  readonly #plot: uPlot;

  constructor(parent: HTMLElement, spec: Spec) {
    this.#spec = spec;
    parent.append(h('div', 'card chart', h('h2', '', spec.title), this.#legend, this.#box));
    const axis = {
      stroke: cssValue('--quiet'),
      font: `11px ${getComputedStyle(document.body).fontFamily}`,
      ticks: { show: false },
    };
    const clock = (secs: number): string => new Date(secs * 1000).toTimeString().slice(0, 8);
    const options: uPlot.Options = {
      width: 100,
      height: HEIGHT,
      padding: [10, 22, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: {
        x: { range: (_, min, max) => [Math.min(min, max - SPAN_SECS_MIN), max] },
        y: { range: (_, __, max) => [0, max > 0 ? max * 1.15 : 10] },
      },
      axes: [
        {
          ...axis,
          size: 24,
          gap: 6,
          space: 80,
          grid: { show: false },
          values: (_, ticks) => ticks.map(clock),
        },
        {
          ...axis,
          size: 58,
          gap: 6,
          space: 26,
          grid: { stroke: cssValue('--line'), width: 1 },
          values: (_, ticks) => ticks.map(spec.format),
        },
      ],
      series: [
        {},
        ...spec.series.map((_, i) => ({
          stroke: colourOf(i),
          fill: spec.series.length === 1 ? `${colourOf(i)}22` : undefined,
          width: 1.75,
          points: { show: false },
        })),
      ],
      hooks: { setCursor: [(plot) => this.#label(plot)] },
    };
    this.#plot = new uPlot(options, [[], ...spec.series.map(() => [])], this.#box);
  }

  update(history: readonly Point[]): void {
    const width = this.#box.clientWidth;
    if (width !== this.#plot.width) this.#plot.setSize({ width, height: HEIGHT });
    const lines = this.#spec.series.map(([, read]) => history.map((point) => read(point) ?? null));
    this.#plot.setData([history.map(({ timeMs }) => timeMs / 1000), ...lines]);
    this.#label(this.#plot);
  }

  destroy(): void {
    this.#plot.destroy();
    this.#box.parentElement!.remove();
  }

  /** The values under the pointer, or else the latest. */
  #label({ cursor, data }: uPlot): void {
    const items = this.#spec.series.map(([label], i) => {
      const value = data[i + 1]?.[cursor.idx ?? data[0].length - 1];
      const text = typeof value === 'number' ? this.#spec.format(value) : '–';
      return h('span', '', h('i', { style: `background: ${colourOf(i)}` }), `${label} `, h('b', '', text));
    });
    show(this.#legend, ...items);
  }
}

let drawn: { readonly signature: string; readonly charts: readonly Chart[] } | undefined;

export function showCharts(parent: HTMLElement, overview: Overview, history: readonly Point[]): void {
  const specs = specsOf(overview);
  const signature = JSON.stringify([dark.matches, specs]);
  if (drawn?.signature !== signature) {
    for (const chart of drawn?.charts ?? []) chart.destroy();
    drawn = { signature, charts: specs.map((spec) => new Chart(parent, spec)) };
  }
  for (const chart of drawn.charts) chart.update(history);
}
