// The panels below the answers, which show the overview as it is.
import type { HungCall, Overview, Partition, Saved, Undelivered } from '../shapes.ts';
import type { Count } from './answers/counts.ts';
import { isTable, type Flow } from './answers/flow.ts';
import { bar, byId, empty, h, pill, show, table, type Child } from './dom.ts';
import { gauge } from './graph.ts';
import {
  ago,
  bytes,
  clipped,
  duration,
  watermarkText,
  grouped,
  lagText,
  plural,
  short,
  wholeSeconds,
} from './words.ts';

const plain = (): 'plain' => 'plain';

export function showHeader({ name, kind, workers, store, startedMs, timeMs }: Overview): void {
  show(byId('name'), name);
  const facts = [
    kind === 'store' ? 'saved state' : kind,
    workers !== null && plural(workers, 'worker'),
    kind !== 'store' && `up ${wholeSeconds(timeMs - startedMs)}`,
    store?.location,
  ];
  show(byId('about'), facts.filter(Boolean).join('  ·  '));
}

export function showCounts(counts: readonly Count[]): void {
  show(
    byId('counts'),
    ...counts.map(({ label, value, warns }) =>
      h('div', { 'data-key': label }, h('dt', '', label), h('dd', warns ? 'warn' : '', grouped(value))),
    ),
  );
}

export function showBacklogs(backlogs: readonly Undelivered[], calls: readonly HungCall[]): void {
  const sinks = table(
    backlogs,
    [
      ['Sink', 'text', ({ sink }) => sink],
      ['Txids', 'number wide', ({ txids }) => grouped(txids)],
      [
        'Size',
        'number',
        (one) => [bytes(one.bytes), one.bytesMax !== null && h('small', '', `limit ${bytes(one.bytesMax)}`)],
      ],
      ['Oldest', 'number', ({ ageMs }) => ageMs !== null && wholeSeconds(ageMs)],
      ['Cause', 'text', ({ cause }) => cause !== null && clipped(cause, 1000)],
    ],
    plain,
    ({ sink }) => sink,
  );
  const hung = table(
    calls,
    [
      ['In', 'text', ({ component }) => clipped(component)],
      ['Hangs for', 'number', ({ ageMs }) => wholeSeconds(ageMs)],
      ['Call', 'text', ({ call }) => clipped(call, 1000)],
    ],
    plain,
    ({ call }) => call,
  );
  show(byId('backlogs'), backlogs.length > 0 && sinks);
  show(byId('hung-calls'), calls.length > 0 && hung);
}

/** `held` are the states whose holders are marked. */
export function showPartitions(store: Saved, held: readonly string[], nowMs: number): void {
  const { partitions, partitionCount, sources } = store;
  const holds = (one: Partition): string[] => one.holds.filter((name) => held.includes(name));
  const notes = [
    partitions.length < partitionCount &&
      `The ${partitions.length} furthest behind, of ${grouped(partitionCount)}.`,
    ...sources.map(({ name, vanished }) => vanished > 0 && `${grouped(vanished)} of ${name} vanished.`),
    ...sources.map(({ name, partitions }) => partitions === 0 && `${name} has none.`),
    partitions.some(({ watermark }) => watermark !== null) && 'Watermarks are in UTC.',
  ];
  show(byId('partitions-note'), notes.filter(Boolean).join(' '));
  if (partitions.length === 0) return show(byId('partitions'), empty('No source has a partition.'));
  const watermarkOf = ({ watermark, behindMs, holds }: Partition): Child[] =>
    watermark === null
      ? [holds.length > 0 && 'none yet']
      : [watermarkText(watermark), !!behindMs && h('small', '', `${duration(behindMs)} behind`)];
  const rows = table(
    partitions,
    [
      [
        'Partition',
        'text',
        (one) => [
          clipped(one.partition),
          ' ',
          holds(one).length > 0 && pill('holds back', 'warn'),
          h('small', { 'data-key': 'source' }, [one.source, ...holds(one)].join(' → ')),
        ],
      ],
      ['Watermark', '', watermarkOf],
      ['Rows', 'number wide', ({ rows }) => grouped(rows)],
      ['To read', 'number wide', ({ lag }) => lag && lagText(lag)],
      ['Last row', 'number wide', ({ lastRowMs }) => (lastRowMs === null ? 'never' : ago(lastRowMs, nowMs))],
    ],
    (one) => (holds(one).length > 0 ? 'warn' : 'plain'),
    ({ source, partition }) => JSON.stringify([source, partition]),
  );
  show(byId('partitions'), rows);
}

export function showStateList({ states }: Saved): void {
  const rows = table(
    states,
    [
      [
        'Name',
        'text',
        (one) => [
          one.name,
          ' ',
          isTable(one) && pill('table', 'plain'),
          one.parts.length > 0 &&
            h(
              'details',
              '',
              h('summary', '', plural(one.parts.length, 'inner state')),
              ...one.parts.map(({ name, detail }) => h('small', '', `${name}: ${detail}`)),
            ),
        ],
      ],
      ['Holds', 'text', ({ kind, detail }) => [detail, h('small', '', kind)]],
      ['Watermark', 'wide', ({ watermark }) => watermark !== null && watermarkText(watermark)],
      ['Open windows', 'number wide', ({ openWindows }) => openWindows !== null && grouped(openWindows)],
      ['Waiting rows', 'number wide', ({ waitingRows }) => !!waitingRows && grouped(waitingRows)],
    ],
    plain,
    ({ name }) => name,
  );
  show(byId('states'), rows);
}

export function showCommits({ commits }: Saved, nowMs: number): void {
  const slowestMs = Math.max(1, ...commits.map(({ tookMs }) => tookMs ?? 0));
  const flagged = (count: number | null): Child =>
    count !== null && h('span', count > 0 ? 'toned warn' : 'quiet', grouped(count));
  const rows = table(
    commits,
    [
      ['Txid', '', ({ txid }) => String(txid)],
      ['Committed', '', ({ timeMs }) => ago(timeMs, nowMs)],
      ['Rows', 'number', ({ rows }) => grouped(rows)],
      ['Duration', 'number', ({ tookMs }) => tookMs !== null && duration(tookMs)],
      ['', 'wide', ({ tookMs }) => tookMs !== null && bar(tookMs / slowestMs, 'ok')],
      ['Retries', 'number', ({ retries }) => flagged(retries)],
      ['Set aside', 'number wide', ({ deadLetters }) => flagged(deadLetters)],
    ],
    plain,
    ({ txid }) => String(txid),
  );
  show(byId('commits'), commits.length > 0 ? rows : empty('Nothing has been committed yet.'));
}

export function showComponents({ kind, problems, steps, timeMs }: Overview, { parts }: Flow): void {
  const lastError = (id: string): Child[] => {
    const last = problems.find(({ component }) => component === id);
    return last
      ? [h('span', 'toned bad', clipped(last.message, 120)), h('small', '', ago(last.timeMs, timeMs))]
      : [];
  };
  const rows = table(parts, [
    [
      'Name',
      'text',
      ({ name, role, detail }) => [name, h('small', 'wide', [role, detail].filter(Boolean).join(' · '))],
    ],
    ['Tasks', 'number wide', ({ tasks }) => String(tasks)],
    [kind === 'topology' ? 'Tuples' : 'Rows', 'number wide', ({ rows }) => grouped(rows)],
    ['A second', 'number', ({ rowsPerSecond }) => short(rowsPerSecond)],
    ['Busy', '', (one) => gauge(one.capacity, one.busyTone)],
    ['Back-pressure', '', ({ backPressure }) => gauge(backPressure, 'held')],
    ['Pending', 'number', ({ pending }) => pending !== null && grouped(pending)],
    ['Acked', 'number', ({ outcomes }) => outcomes && grouped(outcomes.acked)],
    ['Failed', 'number', ({ outcomes }) => outcomes && grouped(outcomes.failed)],
    [
      'p50 / p99',
      'number',
      ({ latency }) => latency && `${duration(latency.p50Ms)} / ${duration(latency.p99Ms)}`,
    ],
    ['Last error', 'text wide', ({ id }) => lastError(id)],
  ]);
  show(byId('components'), rows);
  show(
    byId('steps'),
    steps.length === 0
      ? empty('None was seen to take time lately.')
      : table(steps, [
          ['Step', 'text', ({ name }) => clipped(name)],
          ['Code', 'text', ({ code }) => h('code', '', clipped(code))],
          ['Runs in', 'text wide', ({ component }) => clipped(component)],
          ['Time', '', ({ share }) => gauge(share, 'plain')],
        ]),
  );
}

export function showProblems({ kind, problems, timeMs: nowMs }: Overview): void {
  const items = problems.map(({ timeMs, component, level, message, count }) =>
    h(
      'div',
      { class: 'item', 'data-key': JSON.stringify([component, message]) },
      h(
        'div',
        '',
        pill(level, level === 'error' ? 'bad' : 'plain'),
        component !== null && h('b', '', component),
        count > 1 &&
          h(
            'span',
            'quiet',
            `${grouped(count)} times${kind === 'topology' && count <= 10 ? ' in its last ten' : ''}`,
          ),
        h('span', { class: 'quiet', 'data-key': 'age' }, ago(timeMs, nowMs)),
      ),
      ...message.split('\n', 10).map((line) => h('code', '', clipped(line, 1000))),
    ),
  );
  show(byId('problems'), ...(items.length > 0 ? items : [empty('None since the start of this run.')]));
}
