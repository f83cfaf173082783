const BUCKETS_PER_DOUBLING = 8;
const BUCKETS = 32 * BUCKETS_PER_DOUBLING;

/** Plain data, so that it can cross threads and be added up. Buckets are at most an eighth wide. */
export interface Histogram {
  count: number;
  sumMs: number;
  maxMs: number;
  readonly buckets: Float64Array;
}

export function createHistogram(): Histogram {
  return { count: 0, sumMs: 0, maxMs: 0, buckets: new Float64Array(BUCKETS) };
}

export function record(histogram: Histogram, ms: number): void {
  const micros = Math.min(Math.max(0, ms) * 1000, 0x7fffffff) | 0;
  // The top four bits pick the bucket.
  const shift = Math.max(0, 28 - Math.clz32(micros));
  histogram.buckets[shift * BUCKETS_PER_DOUBLING + (micros >>> shift)]!++;
  histogram.count++;
  histogram.sumMs += ms;
  if (ms > histogram.maxMs) histogram.maxMs = ms;
}

export interface Latency {
  readonly meanMs: number;
  readonly p50Ms: number;
  readonly p95Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
}

export function summarise(histograms: readonly Histogram[]): Latency {
  const total = (read: (histogram: Histogram) => number): number =>
    histograms.reduce((sum, histogram) => sum + read(histogram), 0);
  const count = total(({ count }) => count);
  const maxMs = Math.max(0, ...histograms.map(({ maxMs }) => maxMs));
  const percentile = (share: number): number => {
    for (let bucket = 0, seen = 0; bucket < BUCKETS; bucket++) {
      seen += total(({ buckets }) => buckets[bucket]!);
      if (seen < share * count) continue;
      const shift = Math.max(0, Math.floor(bucket / BUCKETS_PER_DOUBLING) - 1);
      return Math.min(maxMs, ((bucket - shift * BUCKETS_PER_DOUBLING + 1) * 2 ** shift) / 1000);
    }
    return maxMs;
  };
  return {
    meanMs: count === 0 ? 0 : total(({ sumMs }) => sumMs) / count,
    p50Ms: percentile(0.5),
    p95Ms: percentile(0.95),
    p99Ms: percentile(0.99),
    maxMs,
  };
}

export interface Counters {
  emitted: number;
  executed: number;
  acked: number;
  /** A spout's include those that timed out. */
  failed: number;
  timedOut: number;
  /** A bolt's execute latency, or a spout's complete latency. */
  readonly latency: Histogram;
}

export function createCounters(): Counters {
  return { emitted: 0, executed: 0, acked: 0, failed: 0, timedOut: 0, latency: createHistogram() };
}

/** One task since it last started. */
export interface TaskStats extends Readonly<Counters> {
  readonly taskId: number;
  readonly componentId: string;
  /** A spout's open trees, or the tuples that a bolt has yet to finish executing. */
  readonly backlog: number;
  /** The share of recent time spent in `execute`. */
  readonly capacity: number;
  readonly metrics: Readonly<Record<string, number>>;
}

const HALF_WINDOW_MS = 300_000;

/** Busy time over the last five to ten minutes, without a timer. */
export class Capacity {
  #older: { atMs: number; busyMs: number };
  #newer: { atMs: number; busyMs: number };

  constructor(nowMs: number) {
    this.#older = this.#newer = { atMs: nowMs, busyMs: 0 };
  }

  observe(nowMs: number, busyMs: number): void {
    if (nowMs - this.#newer.atMs < HALF_WINDOW_MS) return;
    this.#older = this.#newer;
    this.#newer = { atMs: nowMs, busyMs };
  }

  read(nowMs: number, busyMs: number): number {
    this.observe(nowMs, busyMs);
    return nowMs > this.#older.atMs ? (busyMs - this.#older.busyMs) / (nowMs - this.#older.atMs) : 0;
  }
}

/** A task's figures, with the counts of its earlier lives added. */
export function addCounters(task: TaskStats, earlier: Counters = createCounters()): TaskStats {
  const [a, b] = [task.latency, earlier.latency];
  return {
    ...task,
    emitted: task.emitted + earlier.emitted,
    executed: task.executed + earlier.executed,
    acked: task.acked + earlier.acked,
    failed: task.failed + earlier.failed,
    timedOut: task.timedOut + earlier.timedOut,
    latency: {
      count: a.count + b.count,
      sumMs: a.sumMs + b.sumMs,
      maxMs: Math.max(a.maxMs, b.maxMs),
      buckets: a.buckets.map((count, bucket) => count + b.buckets[bucket]!),
    },
  };
}
