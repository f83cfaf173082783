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

export function mergeHistograms(histograms: readonly Histogram[]): Histogram {
  const sum = createHistogram();
  for (const { count, sumMs, maxMs, buckets } of histograms) {
    sum.count += count;
    sum.sumMs += sumMs;
    sum.maxMs = Math.max(sum.maxMs, maxMs);
    buckets.forEach((count, bucket) => (sum.buckets[bucket]! += count));
  }
  return sum;
}

/** What was recorded since an earlier copy. The maximum stays that of all time. */
export function histogramSince(later: Histogram, earlier: Histogram): Histogram {
  return {
    count: later.count - earlier.count,
    sumMs: later.sumMs - earlier.sumMs,
    maxMs: later.maxMs,
    buckets: later.buckets.map((count, bucket) => count - earlier.buckets[bucket]!),
  };
}

/** How many took under `2 ** power` microseconds, from a power of 3. Buckets end there, so it is exact. */
export function countBelow({ buckets }: Histogram, power: number): number {
  return buckets.subarray(0, (power - 2) * BUCKETS_PER_DOUBLING).reduce((sum, count) => sum + count, 0);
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
  /** A bolt's: tuples of a tree that it was given, and has neither acked nor failed. */
  readonly unanswered?: number;
  /** The share of recent time spent in `execute`. */
  readonly capacity: number;
  /** The time for which back-pressure, or a spout's limit on open trees, has kept it from working. */
  readonly heldMs: number;
  /** Tuples sent, by the receiving component's id. */
  readonly sent: ReadonlyMap<string, number>;
  readonly metrics: Readonly<Record<string, number>>;
}

/** Adds up the time for which something is so. */
export class Spell {
  on = false;
  #sinceMs = 0;
  #totalMs = 0;

  toggle(nowMs: number): void {
    this.#totalMs = this.read(nowMs);
    this.#sinceMs = nowMs;
    this.on = !this.on;
  }

  read(nowMs: number): number {
    return this.#totalMs + (this.on ? nowMs - this.#sinceMs : 0);
  }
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
export function addCounters(task: TaskStats, earlier?: TaskStats): TaskStats {
  // The histogram is copied even so, since the task may go on recording in it.
  if (!earlier) return { ...task, latency: mergeHistograms([task.latency]) };
  const sent = new Map(earlier.sent);
  for (const [to, count] of task.sent) sent.set(to, (sent.get(to) ?? 0) + count);
  return {
    ...task,
    emitted: task.emitted + earlier.emitted,
    executed: task.executed + earlier.executed,
    acked: task.acked + earlier.acked,
    failed: task.failed + earlier.failed,
    timedOut: task.timedOut + earlier.timedOut,
    heldMs: task.heldMs + earlier.heldMs,
    sent,
    latency: mergeHistograms([task.latency, earlier.latency]),
  };
}
