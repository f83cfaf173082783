import { toPortable } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import type { Spot } from '../../base/spot.ts';
import { total } from '../../base/total.ts';
import type { Config } from '../../core/config.ts';
import type { Topology } from '../../core/topology.ts';
import { summarise, type Latency, type TaskStats } from '../../engine/metrics.ts';
import type { Report } from '../../engine/runtime.ts';
import { explainTimeout, Tracer } from '../../engine/tracer.ts';
import type { LocalRun } from '../../hosts/local/host.ts';
import { MAIN } from '../../hosts/local/placement.ts';

const ERRORS_KEPT = 10;
const NOTICE_GAP_MS = 1000;

export interface ReportedError {
  readonly timeMs: number;
  readonly taskId: number;
  readonly message: string;
  readonly stack: string | undefined;
}

export interface TaskInfo {
  readonly taskId: number;
  /** The worker thread's number from 0, or `null` on the calling thread. */
  readonly worker: number | null;
  readonly executed: number;
  readonly emitted: number;
  readonly metrics: Readonly<Record<string, number>>;
}

/** Counts run from the submit. */
export interface ComponentInfo {
  readonly kind: 'spout' | 'bolt';
  readonly executors: number;
  readonly tasks: readonly TaskInfo[];
  readonly emitted: number;
  readonly executed: number;
  readonly acked: number;
  /** A spout's include those that timed out. */
  readonly failed: number;
  readonly timedOut: number;
  /** A spout's open trees, or the tuples that a bolt has yet to finish executing. */
  readonly pending: number;
  /** A bolt's. */
  readonly executeLatency: Latency | null;
  /** A spout's: from the emit to the call of its `ack`. */
  readonly completeLatency: Latency | null;
  /** The share of recent time that the busiest task spent in `execute`. Near 1, the bolt is the bottleneck. */
  readonly capacity: number;
  /** What `registerMetric` reads, summed over the tasks. */
  readonly metrics: Readonly<Record<string, number>>;
  /** The last ten, newest first. */
  readonly errors: readonly ReportedError[];
}

/** A running topology, for the dashboard. */
export interface TopologyView {
  readonly topology: Topology;
  readonly config: Config;
  readonly run: LocalRun;
  readonly monitor: Monitor;
  /** Their places are task ids. */
  readonly spots: readonly Spot[];
  /** As it was given at the submit. */
  readonly state: string | undefined;
}

/** Keeps what a topology's workers report, and tells the user what cannot wait. */
export class Monitor {
  readonly tracer: Tracer = new Tracer();
  readonly #errors = new Map<string, ReportedError[]>();
  readonly #noticedMs = new Map<string, number>();
  readonly #notice: Notice;

  constructor(notice: Notice) {
    this.#notice = notice;
  }

  add(report: Report): void {
    if (report.kind === 'trace') {
      const timedOut = this.tracer.add(report.trace);
      if (!timedOut) return;
      const { componentId, taskId, timeMs } = report.trace;
      return this.add({
        kind: 'error',
        componentId,
        taskId,
        timeMs,
        error: toPortable(explainTimeout(timedOut)),
      });
    }
    const { componentId, taskId } = report;
    const who = taskId < 0 ? '' : `${componentId}:${taskId} `;
    if (report.kind === 'debug') return this.#notice(who + report.text);
    const { timeMs, error } = report;
    const errors = [
      { timeMs, taskId, message: error.message, stack: error.stack },
      ...this.errorsOf(componentId),
    ];
    this.#errors.set(componentId, errors.slice(0, ERRORS_KEPT));
    // A crash is announced with its restart.
    if (report.fatal || Math.abs(timeMs - (this.#noticedMs.get(componentId) ?? 0)) < NOTICE_GAP_MS) return;
    this.#noticedMs.set(componentId, timeMs);
    this.#notice(who + error.message);
  }

  errorsOf(componentId: string): readonly ReportedError[] {
    return this.#errors.get(componentId) ?? [];
  }

  describe(
    topology: Topology,
    stats: readonly TaskStats[],
    homes: readonly number[],
    executors: ReadonlyMap<string, number> | undefined,
  ): Record<string, ComponentInfo> {
    const infos = topology.components.map(({ id, kind, executors: declared }): [string, ComponentInfo] => {
      const tasks = stats.filter(({ componentId }) => componentId === id);
      const latency = summarise(tasks.map(({ latency }) => latency));
      const metrics = new Map<string, number>();
      for (const [name, value] of tasks.flatMap((task) => Object.entries(task.metrics))) {
        metrics.set(name, (metrics.get(name) ?? 0) + value);
      }
      const info: ComponentInfo = {
        kind: kind === 'spout' ? 'spout' : 'bolt',
        executors: Math.min(executors?.get(id) ?? declared, tasks.length),
        tasks: tasks.map(({ taskId, executed, emitted, metrics }) => {
          return {
            taskId,
            worker: homes[taskId] === MAIN ? null : homes[taskId]!,
            executed,
            emitted,
            metrics,
          };
        }),
        emitted: total(tasks, ({ emitted }) => emitted),
        executed: total(tasks, ({ executed }) => executed),
        acked: total(tasks, ({ acked }) => acked),
        failed: total(tasks, ({ failed }) => failed),
        timedOut: total(tasks, ({ timedOut }) => timedOut),
        pending: total(tasks, ({ backlog }) => backlog),
        executeLatency: kind === 'spout' ? null : latency,
        completeLatency: kind === 'spout' ? latency : null,
        capacity: Math.max(0, ...tasks.map(({ capacity }) => capacity)),
        metrics: Object.fromEntries(metrics),
        errors: this.errorsOf(id),
      };
      return [id, info];
    });
    return Object.fromEntries(infos);
  }
}
