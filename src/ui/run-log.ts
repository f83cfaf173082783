import type { CommitEvent, RunEvent } from '../contracts/events.ts';
import { partitionId } from '../contracts/stored.ts';
import { SYSTEM_COMPONENT } from '../core/topology.ts';
import { createHistogram, record, type Histogram } from '../engine/metrics.ts';
import type { Report } from '../engine/runtime.ts';
import type { Listed } from '../inspect/holders.ts';
import { redact } from '../io/redact.ts';
import type { Observer } from '../run/pipeline/job.ts';
import { Recoveries } from './recoveries.ts';
import type { Problem, Recovery } from './shapes.ts';

const TIMINGS_KEPT = 1000;
const PROBLEMS_KEPT = 10;

/** What a pipeline's events have said since the start of the run. */
export class RunLog {
  rows = 0;
  commits = 0;
  listed: readonly Listed[] | undefined;
  listedSources: readonly string[] = [];
  readonly latency: Histogram = createHistogram();
  /** What is left to read, by `partitionId`. */
  readonly lags: Map<string, number> = new Map();
  readonly timings: Map<number, { tookMs: number; retries: number }> = new Map();
  /** By level and component, so that one which keeps failing pushes out no other's. Newest first. */
  readonly #problems = new Map<string, Problem[]>();
  /** The first recovery is the start of the run. */
  #retries = -1;
  readonly #recoveries = new Recoveries();
  readonly observer: Observer = {
    onEvent: (event) => this.onEvent(event),
    onReport: (report) => this.onReport(report),
    onCrashFound: (txid) => this.#recoveries.onCrashFound(txid),
    onMended: (sink) => this.#recoveries.onMended(sink),
  };

  get recoveries(): readonly Recovery[] {
    return this.#recoveries.latest;
  }

  get problems(): Problem[] {
    return [...this.#problems.values()].flat().sort((a, b) => b.timeMs - a.timeMs);
  }

  onEvent(event: RunEvent): void {
    this.#recoveries.onEvent(event);
    if (event.kind === 'commit') this.#onCommit(event);
    if (event.kind === 'recovered') this.#retries++;
    if (event.kind === 'notice') this.#note('notice', null, event.message);
    if (event.kind === 'retrying') this.#note('error', event.component ?? null, event.message);
    if (event.kind !== 'listed') return;
    this.listed = event.partitions;
    this.listedSources = event.sources;
    const ids = new Set(event.partitions.map(partitionId));
    for (const id of this.lags.keys()) if (!ids.has(id)) this.lags.delete(id);
  }

  onReport(report: Report): void {
    if (report.kind !== 'error') return;
    // A crash is announced with its restart.
    if (report.fatal) return this.#recoveries.onWorkerCrash(report.error.message);
    // A metric fails no batch, and the task that happened to read it is not at fault.
    if (report.error.code === 'BAD_METRIC') return this.#note('notice', null, report.error.message);
    this.#note(
      'error',
      report.componentId === SYSTEM_COMPONENT ? null : report.componentId,
      report.error.message,
    );
  }

  #onCommit({ txid, rows, tookMs, progress }: CommitEvent): void {
    this.rows += rows;
    this.commits++;
    record(this.latency, tookMs);
    for (const { partition, done, total } of progress) this.lags.set(partition, Math.max(0, total - done));
    this.timings.set(txid, { tookMs, retries: Math.max(0, this.#retries) });
    if (this.timings.size > TIMINGS_KEPT) this.timings.delete(this.timings.keys().next().value!);
    this.#retries = 0;
  }

  #note(level: Problem['level'], component: string | null, text: string): void {
    const message = redact(text);
    const id = `${level} ${component}`;
    const kept = this.#problems.get(id) ?? [];
    const count = kept[0]?.message === message ? kept.shift()!.count + 1 : 1;
    const problem = { timeMs: Date.now(), component, level, message, count };
    this.#problems.set(id, [problem, ...kept].slice(0, PROBLEMS_KEPT));
  }
}
