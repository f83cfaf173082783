// Between them these pipelines use every operator. Their models are plain loops that share no code with Leister.
import fc from 'fast-check';
import * as leister from 'leister';
import { decimalExtreme, decimalSum, deviation, quantileOf, ranked } from './statistics.mjs';

const { pipeline, count, sum, min, max, mean, countDistinct, last, topK, combiner, reducer } = leister;
const { tumbling, sliding, session, tumblingCount, slidingCount } = leister;
const { sumDecimal, minDecimal, maxDecimal, minBy, maxBy, quantile, stddev, approxDistinct } = leister;

// The kit replaces both.
const source = leister.defineSource({
  partitions: () => [],
  read: () => ({ rows: [], position: undefined }),
});
const sink = leister.defineSink({ write() {} });

const row = fc.record({ k: fc.constantFrom('a', 'b', 'c', 1), t: fc.nat(60), n: fc.nat(9) });
const rows = fc.array(row, { maxLength: 8 });
const rising = rows.map((all) => all.toSorted((a, b) => a.t - b.t));
const timed = fc.oneof(rows, rising, rising);
const LAG = 5;

const byKey = (p, name = 'in') =>
  p
    .source(name, source)
    .eventTime((r) => r.t, { lag: LAG })
    .groupBy((r) => r.k);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups];
}

const total = (items) => items.reduce((all, r) => all + r.n, 0);

function split(partitions) {
  const [onTime, late] = [[], []];
  for (const partition of Object.values(partitions)) {
    let highest = -Infinity;
    for (const r of partition) {
      (r.t < highest - LAG ? late : onTime).push(r);
      highest = Math.max(highest, r.t);
    }
  }
  return { onTime, late };
}

function windows(items, size, slide, valueOf) {
  return grouped(items, (r) => r.k).flatMap(([key, own]) => {
    const results = [];
    for (let start = -size * slide; start <= 60; start += slide) {
      const inside = own.filter((r) => r.t >= start && r.t < start + size);
      if (inside.length > 0) results.push({ key, start, end: start + size, value: valueOf(inside) });
    }
    return results;
  });
}

const amount = (r) => ((r.n - 4) / 4).toFixed(r.t % 3);
const score = (r) => [r.n % 2, String(r.t)];
const large = (r) => 1e12 + r.t;
const STATISTICS = {
  total: sumDecimal(amount),
  least: minDecimal(amount),
  most: maxDecimal(amount),
  lowest: minBy(score),
  highest: maxBy(score),
  top: topK(2, score),
  median: quantile((r) => r.n * r.t - 100, 0.5),
  deviation: stddev(large),
};

function statisticsOf(own) {
  const [amounts, scored] = [own.map(amount), own.map((row) => ({ row, score: score(row) }))];
  return {
    total: decimalSum(amounts),
    least: decimalExtreme(amounts, 1),
    most: decimalExtreme(amounts, -1),
    lowest: ranked(scored, 1)[0],
    highest: ranked(scored, -1)[0],
    top: ranked(scored, -1).slice(0, 2),
    median: quantileOf(
      own.map((r) => r.n * r.t - 100),
      0.5,
    ),
    deviation: deviation(own.map(large)),
  };
}

const velocity = () => ({
  execute(r, { time, state, timers }) {
    state.set((state.get() ?? 0) + r.n);
    timers.set(time + 7);
  },
  onTimer(time, { key, state, emit }) {
    emit({ key, time, total: state.get() ?? 0 });
    state.delete();
  },
});

const define = (name, build, options, extras = {}) => ({
  name,
  pipeline: pipeline(name, build),
  options,
  extras,
});

export const cases = [
  define(
    'word-count',
    (p) => {
      const words = p.source('text', source).flatMap((line) => line.split(' '));
      words.groupBy((word) => word).persistentAggregate('counts', count());
      words.sink('words', sink);
    },
    {
      inputs: { text: fc.array(fc.stringMatching(/^[a-e]( [a-e]){0,3}$/), { maxLength: 8 }) },
      model({ text }) {
        const words = text.flatMap((line) => line.split(' '));
        const counts = grouped(words, (word) => word).map(([key, all]) => ({ key, value: all.length }));
        return { states: { counts }, sinks: { words } };
      },
    },
  ),
  define(
    'aggregators',
    (p) => {
      const n = (r) => r.n;
      const bits = combiner({ zero: () => 0, init: (r) => 1 << r.n, combine: (a, b) => a | b });
      const all = { sum: sum(n), min: min(n), max: max(n), mean: mean(n), distinct: countDistinct(n), bits };
      const merged = p
        .source('x', source)
        .mapAsync(async (r) => ({ ...r, n: r.n + 1 }), { concurrency: 2 })
        .merge(p.source('y', source).filter((r) => r.n > 0))
        .peek(() => {});
      merged.groupBy((r) => r.k).persistentAggregate('stats', all);
      merged.persistentAggregate('top', topK(2, n));
    },
    {
      inputs: { x: rows, y: rows },
      model({ x, y }) {
        const merged = [...x.map((r) => ({ ...r, n: r.n + 1 })), ...y.filter((r) => r.n > 0)];
        const stats = grouped(merged, (r) => r.k).map(([key, own]) => {
          const ns = own.map((r) => r.n);
          const bits = ns.reduce((all, n) => all | (1 << n), 0);
          const [sum, min, max] = [total(own), Math.min(...ns), Math.max(...ns)];
          return { key, value: { sum, min, max, mean: sum / ns.length, distinct: new Set(ns).size, bits } };
        });
        return { states: { stats } };
      },
    },
  ),
  define(
    'statistics',
    (p) => {
      const keyed = byKey(p);
      const all = { ...STATISTICS, distinct: approxDistinct((r) => r.n) };
      keyed.persistentAggregate('ever', all);
      keyed.window(sliding(20, 10)).aggregate('recent', all).sink('out', sink);
      keyed.table('latest', { version: (r) => [r.t, r.n] }).aggregate('now', STATISTICS);
    },
    {
      inputs: { in: timed },
      model(_, partitions) {
        const { onTime } = split(partitions.in);
        const allOf = (own) => ({ ...statisticsOf(own), distinct: new Set(own.map((r) => r.n)).size });
        const keys = grouped(onTime, (r) => r.k);
        const latest = keys.map(([, own]) => own.toSorted((a, b) => a.t - b.t || a.n - b.n).at(-1));
        const ever = keys.map(([key, own]) => ({ key, value: allOf(own) }));
        const now = latest.length > 0 ? [{ key: null, value: statisticsOf(latest) }] : [];
        return { states: { ever, now }, sinks: { out: windows(onTime, 20, 10, allOf) } };
      },
    },
  ),
  define(
    'tumbling',
    (p) => {
      byKey(p)
        .window(tumbling(10))
        .aggregate(
          'sums',
          sum((r) => r.n),
        )
        .sink('out', sink);
    },
    {
      inputs: { in: timed },
      model(_, partitions) {
        const { onTime, late } = split(partitions.in);
        const deadLetters = late.map((row) => ({ reason: 'late', row }));
        return { states: { sums: [] }, sinks: { out: windows(onTime, 10, 10, total) }, deadLetters };
      },
    },
  ),
  define(
    'sliding-chained',
    (p) => {
      const stream = p.source('in', source).eventTime((r) => r.t, { lag: LAG });
      stream.late().sink('late', sink);
      const counts = stream
        .groupBy((r) => r.k)
        .window(sliding(20, 10))
        .aggregate('counts', count());
      counts.sink('out', sink);
      counts
        .window(tumbling(30))
        .aggregate(
          'totals',
          sum((w) => w.value),
        )
        .sink('totals-out', sink);
    },
    {
      inputs: { in: timed },
      model(_, partitions) {
        const { onTime, late } = split(partitions.in);
        const out = windows(onTime, 20, 10, (inside) => inside.length);
        const totals = grouped(out, (w) => Math.floor((w.end - 1) / 30) * 30).map(([start, own]) => {
          return { key: null, start, end: start + 30, value: own.reduce((all, w) => all + w.value, 0) };
        });
        return { sinks: { late, out, 'totals-out': totals } };
      },
    },
  ),
  define(
    'sessions',
    (p) =>
      byKey(p)
        .window(session(8))
        .aggregate('visits', { rows: count(), kinds: countDistinct((r) => r.n) })
        .sink('out', sink),
    {
      inputs: { in: timed },
      model(_, partitions) {
        const out = grouped(split(partitions.in).onTime, (r) => r.k).flatMap(([key, own]) => {
          const runs = [];
          for (const r of own.toSorted((a, b) => a.t - b.t)) {
            if (runs.length > 0 && r.t - runs.at(-1).at(-1).t < 8) runs.at(-1).push(r);
            else runs.push([r]);
          }
          return runs.map((run) => {
            const value = { rows: run.length, kinds: new Set(run.map((r) => r.n)).size };
            return { key, start: run[0].t, end: run.at(-1).t + 8, value };
          });
        });
        return { sinks: { out } };
      },
    },
  ),
  define(
    'join',
    (p) => byKey(p, 'x').join('pairs', byKey(p, 'y'), { within: 10, type: 'outer' }).sink('out', sink),
    {
      inputs: { x: timed, y: timed },
      model(_, partitions) {
        const [x, y] = [split(partitions.x).onTime, split(partitions.y).onTime];
        const match = (a, b) => a.k === b.k && Math.abs(a.t - b.t) <= 10;
        const out = [
          ...x.flatMap((left) =>
            y.filter((r) => match(left, r)).map((right) => ({ key: left.k, left, right })),
          ),
          ...x.filter((a) => !y.some((b) => match(a, b))).map((left) => ({ key: left.k, left, right: null })),
          ...y
            .filter((b) => !x.some((a) => match(a, b)))
            .map((right) => ({ key: right.k, left: null, right })),
        ];
        return { sinks: { out } };
      },
    },
  ),
  define(
    'as-of',
    (p) => {
      // The kit's runs do not follow their input, so neither a running clock nor its jumps may move this side on.
      const y = p.source('y', source).eventTime((r) => r.t, { lag: LAG, advanceAfter: 0 });
      byKey(p, 'x')
        .joinAsOf(
          'pairs',
          y.groupBy((r) => r.k),
          { within: 20 },
        )
        .sink('out', sink);
    },
    {
      inputs: { x: timed, y: timed },
      model(_, partitions) {
        const y = split(partitions.y).onTime.toSorted((a, b) => a.t - b.t);
        const out = split(partitions.x).onTime.map((left) => {
          const right = y.findLast((r) => r.k === left.k && r.t <= left.t && left.t - r.t <= 20);
          return { key: left.k, left, right: right ?? null };
        });
        return { sinks: { out } };
      },
    },
  ),
  define(
    'timers',
    (p) => {
      const keyed = byKey(p);
      keyed.statefulBolt('velocity', velocity, { order: 'eventTime' }).sink('alerts', sink);
      keyed.dedupe('first', { ttl: 10 }).sink('firsts', sink);
    },
    { inputs: { in: timed } },
  ),
  define(
    'undrained',
    (p) => {
      const keyed = byKey(p);
      keyed.window(tumbling(10)).aggregate('open', count()).sink('out', sink);
      keyed.persistentAggregate(
        'recent',
        sum((r) => r.n),
        { ttl: 15 },
      );
    },
    { inputs: { in: timed }, drain: false },
  ),
  define(
    'arrival-order',
    (p) => {
      const keyed = p.source('in', source).groupBy((r) => r.k);
      const digits = reducer({ init: () => '', reduce: (text, r) => text + r.n });
      keyed.persistentAggregate('history', { digits, last: last() });
      keyed
        .window(tumblingCount(2))
        .aggregate(
          'twos',
          sum((r) => r.n),
        )
        .sink('twos-out', sink);
      keyed.window(slidingCount(3, 1)).aggregate('threes', count()).sink('threes-out', sink);
    },
    {
      inputs: { in: rows },
      model: (inputs) => ({
        states: {
          history: grouped(inputs.in, (r) => r.k).map(([key, own]) => {
            return { key, value: { digits: own.map((r) => r.n).join(''), last: own.at(-1) } };
          }),
        },
      }),
    },
  ),
  define(
    'batch-cuts',
    (p) => {
      const keyed = byKey(p);
      const counts = keyed.persistentAggregate('counts', count());
      counts.newValues().sink('updates', sink);
      p.source('asks', source)
        .stateQuery(counts, (r) => r.k)
        .sink('answers', sink);
      keyed.statefulBolt('velocity', velocity).sink('alerts', sink);
    },
    {
      inputs: { in: timed, asks: rows },
      invariant: ({ states, sinks }, { asks }) =>
        sinks.answers.length === asks.length &&
        states.counts.every(({ key, value }) => sinks.updates.findLast((u) => u.key === key).value === value),
    },
  ),
  define(
    'lookup',
    (p) => {
      const table = p.source('table', source, { bootstrap: true }).groupBy((r) => r.k);
      const prices = table.persistentAggregate(
        'prices',
        sum((r) => r.n),
      );
      p.source('in', source)
        .stateQuery(prices, (r) => r.k)
        .sink('out', sink);
    },
    {
      inputs: { table: rows, in: rows },
      model(inputs) {
        const prices = new Map(grouped(inputs.table, (r) => r.k).map(([key, own]) => [key, total(own)]));
        return { sinks: { out: inputs.in.map((row) => ({ row, value: prices.get(row.k) })) } };
      },
    },
  ),
  define(
    'dead-letters',
    (p) => {
      const refuse = (r, n) => (r.n === n ? reject(r) : r);
      p.source('in', source)
        .map((r) => refuse(r, 0))
        .groupBy((r) => r.k)
        .persistentAggregate(
          'sums',
          sum((r) => refuse(r, 1).n),
        );
    },
    {
      inputs: { in: rows },
      onError: 'dead-letter',
      model: (inputs) => ({
        states: {
          sums: grouped(
            inputs.in.filter((r) => r.n > 1),
            (r) => r.k,
          ).map(([key, own]) => ({ key, value: total(own) })),
        },
        deadLetters: inputs.in.filter((r) => r.n <= 1).map((row) => ({ reason: 'error', row })),
      }),
    },
  ),
  define(
    'tables',
    (p) => {
      const latest = (name) =>
        p
          .source(`${name}-log`, source)
          .groupBy((r) => r.k)
          .table(name, { value: (r) => (r.n === 0 ? null : r.n), version: (r) => [r.t, r.n] });
      const [x, y] = [latest('x'), latest('y')];
      x.join('both', y, { type: 'outer' }).changes().sink('both-out', sink);
      const n = ({ left }) => left;
      x.filter((value) => value !== 9)
        .mapValues((value) => value * 2)
        .join('linked', y, { on: (value) => (value > 8 ? 'a' : 'b'), type: 'left' })
        .groupBy(({ right }) => right)
        .aggregate('stats', { sum: sum(n), max: max(n), distinct: countDistinct(n) })
        .changes()
        .sink('stats-out', sink);
      p.source('in', source)
        .groupBy((r) => r.k)
        .persistentAggregate('counts', count())
        .mapValues((n) => (n === 2 ? reject({ n }) : n))
        .aggregate(
          'most',
          topK(2, (rows) => rows),
        );
    },
    {
      inputs: { 'x-log': rows, 'y-log': rows, in: rows },
      onError: 'dead-letter',
      model(inputs) {
        const [x, y] = [inputs['x-log'], inputs['y-log']].map((log) => {
          const last = new Map(log.toSorted((a, b) => a.t - b.t || a.n - b.n).map((r) => [r.k, r.n]));
          return new Map([...last].filter(([, n]) => n !== 0));
        });
        const both = [...new Set([...x.keys(), ...y.keys()])].map((key) => {
          return { key, value: { left: x.get(key) ?? null, right: y.get(key) ?? null } };
        });
        const doubled = [...x.values()].filter((n) => n !== 9).map((n) => 2 * n);
        const stats = grouped(doubled, (n) => y.get(n > 8 ? 'a' : 'b') ?? null).map(([key, ns]) => {
          return {
            key,
            value: { sum: ns.reduce((a, b) => a + b), max: Math.max(...ns), distinct: new Set(ns).size },
          };
        });
        const counts = grouped(inputs.in, (r) => r.k).map(([, own]) => own.length);
        const top = counts.filter((n) => n !== 2).sort((a, b) => b - a);
        const most = top.length > 0 ? [{ key: null, value: top.slice(0, 2) }] : [];
        return { states: { both, stats, most }, sinks: { 'both-out': both, 'stats-out': stats } };
      },
    },
  ),
  define(
    'running-clock',
    (p) => {
      const stream = p.source('in', source);
      stream
        .processingTime()
        .window(tumbling(20))
        .aggregate(
          'ticks',
          sum((r) => r.n),
        )
        .sink('out', sink);
      const later = () => ({
        execute(r, { now, state, timers }) {
          state.set((state.get() ?? 0) + r.n);
          timers.set(now + 15, { clock: 'wall' });
        },
        onTimer(_, { state, emit }) {
          emit({ value: state.get() ?? 0 });
          state.delete();
        },
      });
      stream
        .groupBy((r) => r.k)
        .statefulBolt('later', later)
        .sink('flushed', sink);
    },
    {
      inputs: { in: rows },
      invariant: ({ sinks, deadLetters }, inputs) =>
        deadLetters.length === 0 &&
        [sinks.out, sinks.flushed].every(
          (out) => out.reduce((all, w) => all + w.value, 0) === total(inputs.in),
        ),
    },
    { runningClock: true },
  ),
];

function reject(r) {
  throw new Error(`No such row: ${r.n}`);
}
