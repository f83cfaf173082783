// The overview in Prometheus's text format. docs/reference/monitoring.md lists the metrics, and their names are a promise.
import { countBelow, type Histogram } from '../engine/metrics.ts';
import type { Component, Overview, Saved, Source, State, Undelivered } from './shapes.ts';

type Labels = Readonly<Record<string, string>>;
/** A value that is not known gives no sample. */
type Sample = readonly [value: number | null | undefined, labels?: Labels, suffix?: string];
type Family = readonly [name: string, help: string, samples: readonly Sample[]];

/** From 256 microseconds to 67 seconds, in steps of four times. */
const BUCKET_POWERS = [8, 10, 12, 14, 16, 18, 20, 22, 24, 26];

const seconds = (ms: number | null | undefined): number | null => (typeof ms === 'number' ? ms / 1000 : null);

export function metricsText(overview: Overview, latency: Histogram | null): string {
  const families = [...runFamilies(overview, latency), ...storeFamilies(overview)];
  return families.map((family) => familyText(family, { pipeline: overview.name })).join('');
}

function runFamilies(overview: Overview, latency: Histogram | null): Family[] {
  const { components, outcomes, faults, steps, holds, recoveries } = overview;
  const each = (read: (component: Component) => Sample[0]): Sample[] =>
    components.map((component) => [read(component), { component: component.id }]);
  return [
    [
      'failing',
      '1 while attempts or most tuples fail, workers keep crashing, a sink that is down holds the run back or, seen from outside, the store cannot be read.',
      [[Number(overview.status === 'failing')]],
    ],
    [
      'standby',
      '1 while the run waits for its turn at the state.',
      overview.kind === 'pipeline' ? [[Number(overview.status === 'standby')]] : [],
    ],
    ['rows_total', 'Rows committed, or tuples emitted by spouts.', [[overview.rows]]],
    ['acked_total', 'Batches committed, or tuple trees completed.', [[outcomes?.acked]]],
    ['failed_total', 'Attempts or tuple trees that failed, timeouts included.', [[outcomes?.failed]]],
    ['timed_out_total', 'Attempts or tuple trees that timed out.', [[outcomes?.timedOut]]],
    ['worker_restarts_total', 'Workers restarted after a crash.', [[overview.restarts]]],
    [
      'latency_seconds',
      "From a batch's start to its commit, or from a spout's emit to its ack.",
      latency ? buckets(latency) : [],
    ],
    ['load_ratio', 'The share of recent time in which the pipeline had work.', [[overview.load]]],
    [
      'behind_seconds',
      'Time since the pipeline had last read all of its input.',
      [[seconds(overview.behindMs)]],
    ],
    [
      'source_lag',
      'Input that is known and not yet read.',
      components.flatMap(({ name, lag }): Sample[] =>
        lag ? [[lag.amount, { source: name, unit: lag.unit }]] : [],
      ),
    ],
    ['component_rows_total', 'Rows or tuples that a component has handled.', each(({ rows }) => rows)],
    [
      'component_failed_total',
      'Tuples that a spout or bolt has failed.',
      each(({ outcomes }) => outcomes?.failed),
    ],
    [
      'component_pending',
      "A spout's open trees, or a bolt's queued and running tuples.",
      each(({ pending }) => pending),
    ],
    [
      'component_capacity_ratio',
      'The share of recent time in which the busiest task worked.',
      each(({ capacity }) => capacity),
    ],
    [
      'component_back_pressure_ratio',
      'The share of recent time in which a component waited for those after it.',
      each(({ backPressure }) => backPressure),
    ],
    [
      'component_failing',
      '1 for a component that is to blame while the run is failing.',
      [...new Set(faults.flatMap(({ component }) => component ?? []))].map((component) => [1, { component }]),
    ],
    [
      'step_busy_ratio',
      'The share of recent time that the busiest thread spent in a step, or waiting for it.',
      steps.map(({ name, component, share }) => [share, { component, step: name }]),
    ],
    [
      'worker_held_seconds',
      'For how long a worker thread has been held, so that its figures are as old.',
      holds.flatMap(({ worker, forMs, isOver }): Sample[] =>
        isOver ? [] : [[seconds(forMs), { worker: String(worker) }]],
      ),
    ],
    [
      'last_recovery_timestamp_seconds',
      "When the run last recovered from a crash, failures or a worker's restart.",
      [[seconds(recoveries[0]?.timeMs)]],
    ],
    [
      'user_metric',
      "The program's own metrics, added over tasks or threads.",
      overview.metrics.map(({ name, component, value }) => [
        value,
        { name, ...(component !== null && { component }) },
      ]),
    ],
  ];
}

function storeFamilies({ store, storeError }: Overview): Family[] {
  // A store that cannot be read gives no figures, rather than old ones.
  if (!store || storeError !== null) return [];
  const each = (read: (state: State) => Sample[0]): Sample[] =>
    store.states.map((state) => [read(state), { state: state.name }]);
  const eachSink = (read: (backlog: Undelivered) => Sample[0]): Sample[] =>
    store.undelivered.map((backlog) => [read(backlog), { sink: backlog.sink }]);
  const eachSource = (read: (source: Source) => Sample[0]): Sample[] =>
    store.sources.map((source) => [read(source), { source: source.name }]);
  // Of a component's tasks, the one with the oldest call counts.
  const hung = new Map(store.hungCalls.toReversed().map(({ component, ageMs }) => [component, ageMs]));
  return [
    ['txid', 'The last committed txid.', [[store.txid]]],
    ['last_commit_timestamp_seconds', 'When the last txid was committed.', [[seconds(store.committedMs)]]],
    ['dead_letters', 'Dead letters that the store holds.', [[store.deadLetters]]],
    ['undelivered_txids', 'Committed txids that a sink has yet to take.', eachSink(({ txids }) => txids)],
    ['undelivered_bytes', "The size of a sink's backlog.", eachSink(({ bytes }) => bytes)],
    [
      'undelivered_limit_bytes',
      "The size above which a sink's backlog holds the run back.",
      eachSink(({ bytesMax }) => bytesMax),
    ],
    [
      'undelivered_age_seconds',
      'How long the oldest txid has waited for a sink.',
      eachSink(({ ageMs }) => seconds(ageMs)),
    ],
    [
      'hung_call_seconds',
      "The age of a component's oldest call that has not returned within the timeout.",
      [...hung].map(([component, ageMs]) => [seconds(ageMs), { component }]),
    ],
    ['open_windows', 'Windows that wait for the watermark.', each(({ openWindows }) => openWindows)],
    ['watermark_timestamp_seconds', "A state's watermark.", each(({ watermark }) => seconds(watermark))],
    [
      'watermark_stalled_seconds',
      "Time since a state's watermark last moved.",
      each(({ stalledMs }) => seconds(stalledMs)),
    ],
    [
      'watermark_holder',
      "1 for each partition, or source without one, that holds a state's watermark back.",
      holderSamples(store),
    ],
    [
      'watermark_behind_seconds',
      "The event time between a state's lowest partition and its furthest.",
      each(({ behindMs }) => seconds(behindMs)),
    ],
    ['source_partitions', 'The partitions that a source lists.', eachSource(({ partitions }) => partitions)],
    [
      'source_vanished_partitions',
      'Partitions that gave rows, and that a source no longer lists.',
      eachSource(({ vanished }) => vanished),
    ],
    [
      'state_in_use',
      '1 while a run has the state, and 0 if none has or its run has died.',
      store.run.status === 'unknown' ? [] : [[Number(store.run.status === 'running')]],
    ],
    ['rebuilding', '1 while a rebuild is under way.', [[Number(store.rebuild !== null)]]],
  ];
}

function holderSamples({ states, partitions }: Saved): Sample[] {
  const all = [
    ...partitions.flatMap(({ source, partition, holds }) =>
      holds.map((state) => ({ state, source, partition })),
    ),
    ...states.flatMap(({ name, emptySources }) =>
      emptySources.map((source) => ({ state: name, source, partition: '' })),
    ),
  ];
  // Two partitions may have one label, and Prometheus refuses a sample that comes twice.
  return [...new Map(all.map((labels): [string, Sample] => [JSON.stringify(labels), [1, labels]])).values()];
}

function buckets(latency: Histogram): Sample[] {
  return [
    ...BUCKET_POWERS.map((power): Sample => [
      countBelow(latency, power),
      { le: String(2 ** power / 1e6) },
      '_bucket',
    ]),
    [latency.count, { le: '+Inf' }, '_bucket'],
    [latency.sumMs / 1000, {}, '_sum'],
    [latency.count, {}, '_count'],
  ];
}

function familyText([short, help, samples]: Family, common: Labels): string {
  const name = `leister_${short}`;
  const lines = samples.flatMap(([value, labels, suffix = '']) => {
    if (typeof value !== 'number' || Number.isNaN(value)) return [];
    const pairs = Object.entries({ ...common, ...labels }).map(
      ([label, text]) => `${label}="${escaped(text)}"`,
    );
    return `${name}${suffix}{${pairs.join(',')}} ${value === Infinity ? '+Inf' : value === -Infinity ? '-Inf' : value}\n`;
  });
  if (lines.length === 0) return '';
  const type = samples[0]![2] ? 'histogram' : short.endsWith('_total') ? 'counter' : 'gauge';
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
}

/** The format has an escape for no other control character, and `curl` would hand one to the terminal. */
function escaped(text: string): string {
  return text
    .replace(/[\\"]/g, '\\$&')
    .replaceAll('\n', '\\n')
    .replace(/\p{Cc}/gu, '\ufffd');
}
