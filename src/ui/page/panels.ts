// The parts of the page that show the overview as it is.
import type { Overview, Partition, Point, Saved } from '../shapes.ts';
import {
  furthestOf,
  keepingUp,
  ofTopology,
  whatWentWrong,
  whereSlow,
  whyOpen,
  type Answer,
} from './answers.ts';
import { bar, byId, empty, h, pill, show, table, type Child, type Tone } from './dom.ts';
import { capacityTone, gauge } from './graph.ts';
import { ago, clipped, duration, watermarkText, grouped, lagText, plural, short } from './words.ts';

export function showHeader({ name, kind, workers, store, startedMs, timeMs }: Overview): void {
  show(byId('name'), name);
  const facts = [
    kind === 'store' ? 'saved state' : kind,
    workers !== null && plural(workers, 'worker'),
    kind !== 'store' && `up ${duration(Math.max(1, Math.round((timeMs - startedMs) / 1000)) * 1000)}`,
    store?.location,
  ];
  show(byId('about'), facts.filter(Boolean).join('  ·  '));
}

export function showAnswers(overview: Overview, history: readonly Point[]): void {
  const card = (question: string, { tone, headline, detail }: Answer, target: string): HTMLElement =>
    h(
      'a',
      { class: `card answer ${tone}`, href: byId(target).closest('[hidden]') ? undefined : `#${target}` },
      h('h2', '', question),
      h('strong', '', headline),
      h('p', '', detail),
    );
  const hasErrors = overview.problems.some(({ level }) => level === 'error');
  show(
    byId('answers'),
    card('Is it keeping up?', keepingUp(overview, history), 'charts'),
    card('Where is it slow?', whereSlow(overview), 'components-card'),
    card('Why has my window not closed?', whyOpen(overview), 'partitions-card'),
    card(
      'What went wrong?',
      whatWentWrong(overview),
      hasErrors || !overview.store?.deadLetters ? 'problems-card' : 'letters-card',
    ),
  );
}

export function showCounts(overview: Overview): void {
  const { kind, rows, outcomes, restarts, store, metrics } = overview;
  const count = (label: string, value: number | null | undefined, tone?: Tone): Child =>
    typeof value === 'number' &&
    h('div', '', h('dt', '', label), h('dd', (value > 0 && tone) || '', grouped(value)));
  const tuples = ofTopology(overview);
  show(
    byId('counts'),
    kind === 'store'
      ? !tuples && count('Rows in all runs', store?.rows)
      : count(tuples ? 'Emitted' : 'Rows in this run', rows),
    kind === 'store' && count('Txid', store?.txid),
    count(tuples ? 'Acked' : 'Batches acked', outcomes?.acked),
    count('Failed', outcomes?.failed, 'warn'),
    count('Timed out', outcomes?.timedOut, 'warn'),
    count('Worker restarts', restarts, 'warn'),
    !tuples && count('Dead letters', store?.deadLetters, 'warn'),
    // A txid or two is always on its way.
    ...(store?.undelivered ?? []).map(
      ({ sink, txids }) => (kind === 'store' || txids > 2) && count(`Txids due to ${sink}`, txids, 'warn'),
    ),
    ...metrics.map(({ name, component, value }) =>
      count(component === null ? name : `${component}: ${name}`, value),
    ),
  );
}

export function showPartitions(store: Saved, nowMs: number): void {
  const { partitions, partitionCount } = store;
  const furthest = furthestOf(store);
  const several = partitionCount > 1;
  const holds = ({ holds }: Partition): boolean => several && holds.length > 0;
  const notes = [
    partitions.length < partitionCount &&
      `The ${partitions.length} furthest behind, of ${grouped(partitionCount)}.`,
    furthest !== undefined && 'Watermarks are in UTC.',
  ];
  show(byId('partitions-note'), notes.filter(Boolean).join(' '));
  if (partitions.length === 0) return show(byId('partitions'), empty('No source has a partition yet.'));
  const watermarkOf = ({ watermark, holds }: Partition): Child[] => {
    if (watermark === null) return [holds.length > 0 && 'none yet'];
    return [
      watermarkText(watermark),
      several &&
        h('small', '', watermark < furthest! ? `${duration(furthest! - watermark)} behind` : 'furthest'),
    ];
  };
  const rows = table(
    partitions,
    [
      [
        'Partition',
        'text',
        (one) => [
          clipped(one.partition),
          ' ',
          holds(one) && pill('holds back', 'warn'),
          h('small', '', [one.source, ...(holds(one) ? one.holds : [])].join(' → ')),
        ],
      ],
      ['Watermark', '', watermarkOf],
      ['Rows', 'number wide', ({ rows }) => grouped(rows)],
      ['To read', 'number wide', ({ lag }) => lag && lagText(lag)],
      ['Last row', 'number wide', ({ lastRowMs }) => (lastRowMs === null ? 'never' : ago(lastRowMs, nowMs))],
    ],
    (one) => (holds(one) ? 'warn' : 'plain'),
  );
  show(byId('partitions'), rows);
}

export function showCommits({ commits }: Saved, nowMs: number): void {
  const slowestMs = Math.max(1, ...commits.map(({ tookMs }) => tookMs ?? 0));
  const flagged = (count: number | null): Child =>
    count !== null && h('span', count > 0 ? 'toned warn' : 'quiet', grouped(count));
  const rows = table(commits, [
    ['Txid', '', ({ txid }) => String(txid)],
    ['Committed', '', ({ timeMs }) => ago(timeMs, nowMs)],
    ['Rows', 'number', ({ rows }) => grouped(rows)],
    ['Duration', 'number', ({ tookMs }) => tookMs !== null && duration(tookMs)],
    ['', 'wide', ({ tookMs }) => tookMs !== null && bar(tookMs / slowestMs, 'ok')],
    ['Retries', 'number', ({ retries }) => flagged(retries)],
    ['Set aside', 'number wide', ({ deadLetters }) => flagged(deadLetters)],
  ]);
  show(byId('commits'), commits.length > 0 ? rows : empty('Nothing has been committed yet.'));
}

export function showComponents({ kind, components, problems, timeMs }: Overview): void {
  const lastError = (id: string): Child[] => {
    const last = problems.find(({ component }) => component === id);
    return last
      ? [h('span', 'toned bad', clipped(last.message, 120)), h('small', '', ago(last.timeMs, timeMs))]
      : [];
  };
  const rows = table(components, [
    [
      'Name',
      'text',
      ({ name, kind, detail }) => [name, h('small', 'wide', [kind, detail].filter(Boolean).join(' · '))],
    ],
    ['Tasks', 'number wide', ({ tasks }) => String(tasks)],
    [kind === 'topology' ? 'Tuples' : 'Rows', 'number wide', ({ rows }) => grouped(rows)],
    ['A second', 'number', ({ rowsPerSecond }) => short(rowsPerSecond)],
    ['Capacity', '', (one) => gauge(one.capacity, capacityTone(one))],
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
}

export function showProblems({ kind, problems, timeMs: nowMs }: Overview): void {
  const items = problems.map(({ timeMs, component, level, message, count }) =>
    h(
      'div',
      'item',
      h(
        'div',
        '',
        pill(level, level === 'error' ? 'bad' : 'plain'),
        component !== null && h('b', '', component),
        count > 1 &&
          h('span', 'quiet', `${grouped(count)} times${kind === 'topology' ? ' in its last ten' : ''}`),
        h('span', 'quiet', ago(timeMs, nowMs)),
      ),
      ...message.split('\n', 10).map((line) => h('code', '', clipped(line, 1000))),
    ),
  );
  show(byId('problems'), ...(items.length > 0 ? items : [empty('None since the start of this run.')]));
}
