import { total } from '../base/total.ts';
import { Figure } from '../batch/meter.ts';
import { Places, type Place } from '../batch/places.ts';
import { COORDINATOR } from '../batch/wiring.ts';
import { mergeHistograms, type TaskStats } from '../engine/metrics.ts';
import { redact } from '../io/redact.ts';
import type { PipelineView } from '../run/pipeline/job.ts';
import { crashFaults } from './crashes.ts';
import { Lookout, staleMsOf, type LookoutOptions } from './lookout.ts';
import type { Insight } from './insight.ts';
import { graphOf, type Gauge } from './pipeline-graph.ts';
import type { Probe, Reading } from './probe.ts';
import type { RunLog } from './run-log.ts';
import type { Lag, Step } from './shapes.ts';

const CODE_LENGTH_MAX = 80;

function inWords(code: Place['code']): string {
  if (typeof code === 'string') return code;
  const text = redact(code.name || String(code)).replace(/\s+/g, ' ');
  return text.length > CODE_LENGTH_MAX ? `${text.slice(0, CODE_LENGTH_MAX)}…` : text;
}

export class PipelineProbe implements Probe {
  readonly kind = 'pipeline';
  readonly name: string;
  readonly #view: PipelineView;
  readonly #log: RunLog;
  readonly #insight: Insight;
  readonly #graph: ReturnType<typeof graphOf>;
  readonly #steps: readonly Omit<Step, 'share'>[];
  readonly #lookout: Lookout;
  readonly #counts = new Map<string, { last: number; before: number }>();

  constructor(view: PipelineView, log: RunLog, insight: Insight, options: LookoutOptions) {
    this.name = view.plan.name;
    this.#view = view;
    this.#log = log;
    this.#insight = insight;
    this.#graph = graphOf(view.plan);
    this.#steps = Places.of(view.plan).all.map((place) => ({ ...place, code: inWords(place.code) }));
    const places = this.#steps.map(({ name, code }) => ({ step: name, code }));
    this.#lookout = new Lookout(view.spots, places, options);
  }

  close(): Promise<void> {
    return this.#lookout.close();
  }

  async read(): Promise<Reading> {
    const { plan, run, workers, standsBy } = this.#view;
    const log = this.#log;
    const stats = await run.stats();
    const tasksOf = (id: string): TaskStats[] => stats.filter(({ componentId }) => componentId === id);
    const each = ([id, figure]: Gauge): number[] => tasksOf(id).map((task) => this.#count(task, figure));
    const sum = (gauge: Gauge): number => total(each(gauge), Number);
    const coordinator = tasksOf(COORDINATOR)[0]?.metrics ?? {};
    const lags = this.#lagsBySource();
    const { holds } = this.#lookout;
    const faults = crashFaults(run.crashes, Date.now());
    const isFailing = faults.length > 0 || stats.some(({ metrics }) => metrics[Figure.failing]);
    return {
      status: standsBy ? 'standby' : isFailing ? 'failing' : 'ok',
      workers,
      restarts: run.restarts,
      rows: log.rows,
      outcomes: {
        acked: log.commits,
        failed: sum([COORDINATOR, Figure.failures]),
        timedOut: sum([COORDINATOR, Figure.timeouts]),
      },
      behindMs: coordinator[Figure.behind] ?? 0,
      restingMs: standsBy ? null : sum([COORDINATOR, Figure.resting]),
      latency: mergeHistograms([log.latency]),
      components: this.#graph.nodes.map(({ busy, rows, ...node }) => ({
        ...node,
        tasks: tasksOf(busy[0]).length,
        rows: total(rows, sum),
        busyMs: each(busy),
        heldMs: null,
        lag: (node.kind === 'source' && lags.get(node.name)) || null,
        staleMs: staleMsOf(
          holds,
          tasksOf(busy[0]).map(({ taskId }) => run.homes[taskId]),
        ),
        pending: null,
        outcomes: null,
        latency: null,
      })),
      edges: this.#graph.edges.map((edge) => ({ ...edge, rows: sum(edge.rows) })),
      metrics: (plan.metrics ?? []).map(({ name }) => ({
        name,
        component: null,
        value: total(stats, ({ metrics }) => metrics[Figure.user(name)] ?? 0),
      })),
      problems: log.problems,
      faults,
      steps: this.#steps.map((step, i) => ({ ...step, busyMs: this.#lookout.spentMs(i) })),
      holds,
      recoveries: log.recoveries,
    };
  }

  #lagsBySource(): Map<string, Lag> {
    const lags = new Map<string, Lag>();
    for (const partition of this.#log.listed ?? []) {
      const lag = this.#insight.lagOf(partition);
      if (lag)
        lags.set(partition.source, {
          ...lag,
          amount: lag.amount + (lags.get(partition.source)?.amount ?? 0),
        });
    }
    return lags;
  }

  /** A task that restarts counts from zero again, and what it had counted is carried over. */
  #count({ taskId, metrics }: TaskStats, figure: string): number {
    const id = `${taskId} ${figure}`;
    const now = metrics[figure] ?? 0;
    const { last, before } = this.#counts.get(id) ?? { last: 0, before: 0 };
    const carried = now < last ? before + last : before;
    this.#counts.set(id, { last: now, before: carried });
    return carried + now;
  }
}
