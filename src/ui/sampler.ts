// Turns a probe's running totals into rates, shares and a short history.
import { total } from '../base/total.ts';
import { histogramSince, summarise, type Histogram } from '../engine/metrics.ts';
import type { Probe, Reading } from './probe.ts';
import type { Component, Edge, Overview, Percentiles, Point } from './shapes.ts';

/** Rates cover this many samples. One batch may take a second or two, so fewer would make them jump. */
const WINDOW_SAMPLES = 5;
const HISTORY_POINTS = 900;

type Figures = Omit<Overview, 'store' | 'storeError'>;

interface Sample {
  readonly atMs: number;
  readonly reading: Reading;
}

export class Sampler {
  readonly history: Point[] = [];
  /** Undefined before the first sample. */
  latest: { readonly figures: Figures; readonly latency: Histogram | null } | undefined;
  readonly #probe: Probe;
  readonly #startedMs = Date.now();
  readonly #window: Sample[] = [];

  constructor(probe: Probe) {
    this.#probe = probe;
  }

  async sample(stopwatch: () => number = () => performance.now()): Promise<void> {
    const now = { reading: await this.#probe.read(), atMs: stopwatch() };
    if (this.#window.push(now) > WINDOW_SAMPLES + 1) this.#window.shift();
    const { kind, name } = this.#probe;
    const figures = {
      name,
      kind,
      timeMs: Date.now(),
      get ageMs(): number {
        return Math.max(0, Date.now() - this.timeMs);
      },
      startedMs: this.#startedMs,
      ...compare(this.#window[0]!, now),
    };
    this.latest = { figures, latency: now.reading.latency };
    if (this.#window.length > 1 && this.history.push(pointOf(figures)) > HISTORY_POINTS) this.history.shift();
  }
}

function compare(
  then: Sample,
  now: Sample,
): Omit<Figures, 'name' | 'kind' | 'timeMs' | 'ageMs' | 'startedMs'> {
  const spanMs = now.atMs - then.atMs;
  const perMs = (later: number, earlier: number): number =>
    spanMs > 0 ? Math.max(0, later - earlier) / spanMs : 0;
  const rate = (later: { rows: number }, earlier: { rows: number }): number =>
    perMs(later.rows, earlier.rows) * 1000;
  const highestShare = (later: readonly number[] | null, earlier: readonly number[] | null): number | null =>
    later && Math.min(1, Math.max(0, ...later.map((ms, task) => perMs(ms, earlier?.[task] ?? ms))));

  const { restingMs, latency, components, edges, steps = [], ...rest } = now.reading;
  const before = then.reading;
  const load =
    restingMs === null || spanMs === 0 ? null : Math.max(0, 1 - perMs(restingMs, before.restingMs ?? 0));
  const links = edges.map((edge, i) => ({ ...edge, rowsPerSecond: rate(edge, before.edges[i]!) }));
  const parts = components.map(({ busyMs, heldMs, latency, ...component }, i): Component => {
    const earlier = before.components[i]!;
    return {
      ...component,
      rowsPerSecond: rate(component, earlier),
      // A held thread's totals stand still, which would pass for rest.
      capacity: component.staleMs ? null : highestShare(busyMs, earlier.busyMs),
      backPressure: component.staleMs ? null : highestShare(heldMs, earlier.heldMs),
      latency: percentiles(latency, earlier.latency),
    };
  });
  return {
    faults: [],
    holds: [],
    recoveries: [],
    ...rest,
    rowsPerSecond: rate(now.reading, before),
    latency: percentiles(latency, before.latency),
    load,
    components: restingMs === null ? parts : withPressure(parts, links, load ?? 0, rest.status === 'failing'),
    edges: links,
    steps: steps
      .map(({ busyMs, ...step }, i) => ({ ...step, share: highestShare(busyMs, before.steps![i]!.busyMs)! }))
      .filter(({ share }) => share > 0)
      .sort((a, b) => b.share - a.share),
  };
}

function percentiles(later: Histogram | null, earlier: Histogram | null): Percentiles | null {
  if (!later || !earlier || later.count <= earlier.count) return null;
  const { p50Ms, p95Ms, p99Ms } = summarise([histogramSince(later, earlier)]);
  return { p50Ms, p95Ms, p99Ms };
}

/**
 * A pipeline has no queues that fill: each part waits while those after it finish the batch. So its back-pressure
 * is the time that they take, out of the time in which there was work and it was not doing it.
 */
function withPressure(
  parts: readonly Component[],
  edges: readonly Edge[],
  load: number,
  failing: boolean,
): Component[] {
  return parts.map((part) => {
    const reached = new Set([part.id]);
    for (const id of reached) for (const { from, to } of edges) if (from === id) reached.add(to);
    reached.delete(part.id);
    if (reached.size === 0 || part.staleMs) return part;
    // Between failed attempts nothing is busy, and everything waits.
    const theirs = failing ? 1 : total(parts, ({ id, capacity }) => (reached.has(id) ? (capacity ?? 0) : 0));
    return { ...part, backPressure: Math.max(0, Math.min(theirs, load - (part.capacity ?? 0))) };
  });
}

function pointOf({ timeMs, rowsPerSecond, latency, behindMs, components }: Figures): Point {
  const spouts = components.filter(({ kind }) => kind === 'spout');
  return {
    timeMs,
    rowsPerSecond,
    latency,
    behindMs,
    pending: spouts.length > 0 ? total(spouts, ({ pending }) => pending ?? 0) : null,
    lag: Object.fromEntries(components.flatMap(({ name, lag }) => (lag ? [[name, lag.amount]] : []))),
  };
}
