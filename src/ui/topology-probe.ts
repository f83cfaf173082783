import { total } from '../base/total.ts';
import { DEFAULT_STREAM, SYSTEM_COMPONENT, type Input } from '../core/topology.ts';
import { configOf } from '../engine/layout.ts';
import { mergeHistograms, type TaskStats } from '../engine/metrics.ts';
import { redact } from '../io/redact.ts';
import type { TopologyView } from '../run/topology/monitor.ts';
import { Lookout, staleMsOf, type LookoutOptions } from './lookout.ts';
import type { ComponentReading, EdgeReading, Probe, Reading } from './probe.ts';
import type { Metric, Problem } from './shapes.ts';
import { outcomesOf, TopologyFaults } from './topology-faults.ts';

export function topologyProbe(view: TopologyView, options: LookoutOptions): Probe {
  const places = view.run.layout.tasks.map(({ componentId }) => ({ step: componentId, code: null }));
  const lookout = new Lookout(view.spots, places, options);
  const finder = new TopologyFaults(view.topology);
  return {
    kind: 'topology',
    name: view.config['topology.name'],
    read: () => read(view, lookout, finder),
    close: () => lookout.close(),
  };
}

async function read(view: TopologyView, lookout: Lookout, finder: TopologyFaults): Promise<Reading> {
  const { topology, config, run, monitor } = view;
  const stats = await run.stats();
  const { holds } = lookout;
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
      staleMs: staleMsOf(
        holds,
        run.layout.tasksOf(id).map((taskId) => run.homes[taskId]),
      ),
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
  const errors = [...ids, SYSTEM_COMPONENT].flatMap((id) =>
    problemsOf(id === SYSTEM_COMPONENT ? null : id, monitor.errorsOf(id)),
  );
  const { faults, recoveries, problems } = finder.read(stats, errors, run.crashes, Date.now());
  return {
    status: faults.length > 0 ? 'failing' : 'ok',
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
    problems: [...errors, ...problems].sort((a, b) => b.timeMs - a.timeMs),
    faults,
    holds,
    recoveries,
  };
}

function inWords({ stream, grouping }: Input): string {
  const how = 'fields' in grouping ? `by ${grouping.fields.join('+')}` : grouping.kind;
  return stream === DEFAULT_STREAM ? how : `${stream}: ${how}`;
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
