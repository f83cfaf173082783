import { total } from '../base/total.ts';
import { DEFAULT_STREAM, SYSTEM_COMPONENT, type Input } from '../core/topology.ts';
import { configOf } from '../engine/layout.ts';
import { mergeHistograms, type TaskStats } from '../engine/metrics.ts';
import { redact } from '../io/redact.ts';
import type { TopologyView } from '../run/topology/monitor.ts';
import type { ComponentReading, EdgeReading, Probe, Reading } from './probe.ts';
import type { Metric, Outcomes, Problem } from './shapes.ts';

export function topologyProbe(view: TopologyView): Probe {
  return { kind: 'topology', name: view.config['topology.name'], read: () => read(view) };
}

async function read({ topology, config, run, monitor }: TopologyView): Promise<Reading> {
  const stats = await run.stats();
  const tasksOf = (id: string): TaskStats[] => stats.filter(({ componentId }) => componentId === id);
  const spouts = topology.components.flatMap(({ id, kind }) => (kind === 'spout' ? tasksOf(id) : []));

  const components = topology.components.map((component): ComponentReading => {
    const { id, kind } = component;
    const tasks = tasksOf(id);
    const concurrency = configOf(component, config)['topology.bolt.concurrency'];
    return {
      id,
      name: id,
      kind: kind === 'spout' ? 'spout' : 'bolt',
      detail: kind === 'statefulBolt' ? 'stateful' : '',
      tasks: run.layout.tasksOf(id).length,
      rows: total(tasks, (task) => (kind === 'spout' ? task.emitted : task.executed)),
      busyMs: kind === 'spout' ? null : tasks.map(({ latency }) => latency.sumMs / concurrency),
      heldMs: tasks.map(({ heldMs }) => heldMs),
      lag: null,
      pending: total(tasks, ({ backlog }) => backlog),
      outcomes: outcomesOf(tasks),
      latency: mergeHistograms(tasks.map(({ latency }) => latency)),
    };
  });

  const edges = topology.components.flatMap(({ id, inputs }) =>
    [...new Set(inputs.map(({ component }) => component))].map((from): EdgeReading => ({
      from,
      to: id,
      detail: inputs.flatMap((input) => (input.component === from ? inWords(input) : [])).join(', '),
      rows: total(tasksOf(from), ({ sent }) => sent.get(id) ?? 0),
    })),
  );

  const ids = topology.components.map(({ id }) => id);
  return {
    status: 'ok',
    workers: run.shape.threads,
    restarts: run.restarts,
    rows: total(spouts, ({ emitted }) => emitted),
    outcomes: outcomesOf(spouts),
    behindMs: null,
    restingMs: null,
    latency: mergeHistograms(spouts.map(({ latency }) => latency)),
    components,
    edges,
    metrics: ids.flatMap((id) => metricsOf(id, tasksOf(id))),
    problems: [...ids, SYSTEM_COMPONENT]
      .flatMap((id) => problemsOf(id === SYSTEM_COMPONENT ? null : id, monitor.errorsOf(id)))
      .sort((a, b) => b.timeMs - a.timeMs),
  };
}

function inWords({ stream, grouping }: Input): string {
  const how = 'fields' in grouping ? `by ${grouping.fields.join('+')}` : grouping.kind;
  return stream === DEFAULT_STREAM ? how : `${stream}: ${how}`;
}

function outcomesOf(tasks: readonly TaskStats[]): Outcomes {
  return {
    acked: total(tasks, ({ acked }) => acked),
    failed: total(tasks, ({ failed }) => failed),
    timedOut: total(tasks, ({ timedOut }) => timedOut),
  };
}

function metricsOf(component: string, tasks: readonly TaskStats[]): Metric[] {
  const sums = new Map<string, number>();
  for (const [name, value] of tasks.flatMap(({ metrics }) => Object.entries(metrics))) {
    sums.set(name, (sums.get(name) ?? 0) + value);
  }
  return [...sums].map(([name, value]) => ({ name, component, value }));
}

function problemsOf(
  component: string | null,
  errors: readonly { timeMs: number; message: string }[],
): Problem[] {
  const problems: Problem[] = [];
  for (const error of errors) {
    const message = redact(error.message);
    const same = problems.at(-1)?.message === message ? problems.pop() : undefined;
    const { timeMs } = same ?? error;
    problems.push({ timeMs, component, level: 'error', message, count: (same?.count ?? 0) + 1 });
  }
  return problems;
}
