// Each example, run by the real command on seeded input, against a plain computation over the whole input.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { until } from '../support/cli.ts';
import { jsonl, jsonlFile, parseJsonl, root } from '../support/files.ts';
import { serveExample } from './web-example.ts';
import { workspace } from './workspace.ts';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const T0 = Date.UTC(2024, 1, 25);

const example = (name) => join(root, 'docs/examples', name);
const runOf = (name, ...more) => ['run', example(name), '--arg', 'input=in', '--arg', 'output=out', ...more];
const iso = (ms) => new Date(ms).toISOString();
const total = (numbers) => numbers.reduce((a, b) => a + b, 0);
const floor = (time, size) => time - (time % size);
const csv = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].map((r) => `${r.join()}\n`).join('');
const withIsoTimes = (rows) => rows.map((row) => ({ ...row, time: iso(row.time) }));
const byTime = (rows) => rows.toSorted((a, b) => a.time - b.time);

function groups(rows, keyOf) {
  const all = new Map();
  for (const row of rows) all.set(keyOf(row), [...(all.get(keyOf(row)) ?? []), row]);
  return [...all.values()];
}

/** Rows whose times rise by `step` on average, and are out of order by less than `jitter`. */
function generate(count, { step, jitter, unit = SECOND }, make) {
  let seed = 7;
  const below = (n) => (seed = (seed * 48_271) % 2_147_483_647) % n;
  return Array.from({ length: count }, (_, i) => {
    const time = floor(T0 + i * step + below(jitter), unit);
    return { time, ...make(below, i) };
  });
}

function expectRows(actual, expected) {
  const lines = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  expect(expected.length).toBeGreaterThan(3);
  expect(lines(actual)).toEqual(lines(expected));
}

test('taxi revenue reports each hour once, across a run that leaves windows open and one that drains', async () => {
  const trips = generate(600, { step: MINUTE, jitter: 10 * MINUTE }, (below) => ({
    fare: below(200) / 4,
    borough: ['Queens', 'Bronx', ''][below(3)],
  }));
  const file = (rows) =>
    csv(rows.map((t) => ({ pickup: iso(t.time), fare: t.fare, pickup_borough: t.borough })));
  const expected = groups(trips, (t) => `${t.borough} ${floor(t.time, HOUR)}`).map((rows) => ({
    key: rows[0].borough || 'unknown',
    start: floor(rows[0].time, HOUR),
    end: floor(rows[0].time, HOUR) + HOUR,
    value: { trips: rows.length, fares: total(rows.map((t) => t.fare)) },
  }));
  const w = workspace({ in: file(trips.slice(0, 330)) });
  const { stderr } = await w.ok(...runOf('taxi-revenue.ts'));
  const watermark = Math.max(...trips.slice(0, 330).map((t) => t.time)) - 10 * MINUTE;
  expect(stderr).toContain('still open');
  expectRows(
    jsonlFile(w.path('out')),
    expected.filter(({ end }) => end <= watermark),
  );
  w.append('in', file(trips).slice(file(trips.slice(0, 330)).length));
  await w.ok(...runOf('taxi-revenue.ts', '--drain'));
  expectRows(jsonlFile(w.path('out')), expected);
});

test('card fraud flags the third payment in a minute, with the holder if the card is known', async () => {
  const cards = [0, 1, 2, 3].map((n) => ({ card: `c${n}`, holder: `holder ${n}` }));
  const payments = generate(500, { step: 6 * SECOND, jitter: 30 * SECOND, unit: 5 * SECOND }, (below) => ({
    card: `c${below(5)}`,
    cents: below(10_000),
  }));
  const w = workspace({ in: csv(withIsoTimes(payments)), cards: csv(cards) });
  await w.ok(...runOf('card-fraud.ts', '--arg', 'cards=cards', '--drain', '--batch-size', '37'));
  const expected = byTime(payments).flatMap(({ card, time }, i, all) => {
    const recent = all.slice(0, i + 1).filter((p) => p.card === card && time - p.time < MINUTE);
    const holder = cards.find((c) => c.card === card)?.holder ?? null;
    const cents = total(recent.map((p) => p.cents));
    return recent.length >= 3 ? [{ card, time, payments: recent.length, cents, holder }] : [];
  });
  expect(expected.some(({ holder }) => holder === null)).toBe(true);
  expectRows(jsonlFile(w.path('out')), expected);
});

test('sensor alerts name hot windows and silences', async () => {
  const readings = generate(500, { step: 30 * SECOND, jitter: 30 * SECOND, unit: 30 * SECOND }, (below) => ({
    device: `d${below(8)}`,
    celsius: below(10) === 0 ? null : 60 + below(30),
  }));
  const w = workspace({ in: csv(withIsoTimes(readings)) });
  await w.ok(...runOf('sensor-alerts.ts', '--drain', '--batch-size', '41'));
  const [hot, silent] = [[], []];
  for (const rows of groups(byTime(readings), (r) => r.device)) {
    const { device } = rows[0];
    for (let start = T0 - 5 * MINUTE; start <= rows.at(-1).time; start += MINUTE) {
      const end = start + 5 * MINUTE;
      const values = rows.filter((r) => r.time >= start && r.time < end && r.celsius !== null);
      const celsius = total(values.map((r) => r.celsius)) / values.length;
      if (celsius > 80) hot.push({ alert: 'hot', device, start, end, celsius });
    }
    rows.forEach(({ time }, i) => {
      if ((rows[i + 1]?.time ?? Infinity) - time >= 10 * MINUTE)
        silent.push({ alert: 'silent', device, since: time });
    });
  }
  expect(Math.min(hot.length, silent.length)).toBeGreaterThan(8);
  expectRows(jsonlFile(w.path('out')), [...hot, ...silent]);
});

test('sensor alerts name every device when the input goes wholly quiet', async () => {
  const readings = ['a', 'b', 'a'].map((device, i) => ({ time: T0 + 100 * i, device, celsius: 20 }));
  const w = workspace({ in: csv(withIsoTimes(readings)) });
  const args = ['lag=0s', 'advanceAfter=100ms', 'silentMinutes=0.005'].flatMap((arg) => ['--arg', arg]);
  const { child, exited } = w.launch(...runOf('sensor-alerts.ts', '--follow', ...args));
  await until(() => existsSync(w.path('out')) && readFileSync(w.path('out'), 'utf8').split('\n').length > 2);
  child.kill('SIGINT');
  await exited;
  expect(jsonlFile(w.path('out'))).toEqual([
    { alert: 'silent', device: 'b', since: T0 + 100 },
    { alert: 'silent', device: 'a', since: T0 + 200 },
  ]);
});

const views = generate(900, { step: MINUTE / 2, jitter: MINUTE, unit: MINUTE / 2 }, (below) => ({
  user: `u${below(30)}`,
  page: `/p${below(9)}`,
}));

test('web sessions split at half an hour of quiet', async () => {
  const w = workspace({ in: jsonl(withIsoTimes(views)) });
  await w.ok(...runOf('web-sessions.ts', '--drain', '--batch-size', '53'));
  const visits = [];
  for (const rows of groups(byTime(views), (v) => v.user)) {
    rows.forEach((view, i) => {
      if (i === 0 || view.time - rows[i - 1].time >= 30 * MINUTE) visits.push([]);
      visits.at(-1).push(view);
    });
  }
  expectRows(
    jsonlFile(w.path('out')),
    visits.map((rows) => ({
      user: rows[0].user,
      start: iso(rows[0].time),
      seconds: (rows.at(-1).time - rows[0].time) / 1000,
      views: rows.length,
      pages: new Set(rows.map((v) => v.page)).size,
    })),
  );
});

test('top pages ranks each hour, on two workers', async () => {
  const w = workspace({ in: jsonl(withIsoTimes(views)) });
  await w.ok(...runOf('top-pages.ts', '--drain', '--batch-size', '100', '--workers', '2'));
  const expected = groups(views, (v) => floor(v.time, HOUR)).map((rows) => ({
    hour: iso(floor(rows[0].time, HOUR)),
    top: groups(rows, (v) => v.page)
      .map((same) => ({ page: same[0].page, views: same.length }))
      .sort((a, b) => b.views - a.views || (a.page < b.page ? -1 : 1))
      .slice(0, 3),
  }));
  expectRows(jsonlFile(w.path('out')), expected);
});

test('route latency has each quantile within 1%, and the rest exact', async () => {
  const requests = generate(1500, { step: SECOND / 2, jitter: 20 * SECOND }, (below, i) => ({
    id: `r${i}`,
    route: `/r${below(2)}`,
    user: below(5) === 0 ? null : `u${below(200)}`,
    ms: Math.round(1.01 ** below(900)),
  }));
  const w = workspace({ in: jsonl(withIsoTimes(requests)) });
  await w.ok(...runOf('route-latency.ts', '--drain', '--batch-size', '170'));
  const near = (exact) => expect.toSatisfy((value) => Math.abs(value - exact) <= exact / 100);
  const expected = groups(requests, (r) => `${r.route} ${floor(r.time, 5 * MINUTE)}`).map((rows) => {
    rows.sort((a, b) => a.ms - b.ms || (a.id < b.id ? -1 : 1));
    const mean = total(rows.map((r) => r.ms)) / rows.length;
    return {
      route: rows[0].route,
      from: iso(floor(rows[0].time, 5 * MINUTE)),
      requests: rows.length,
      users: new Set(rows.flatMap((r) => r.user ?? [])).size,
      p50: near(rows[Math.floor(0.5 * (rows.length - 1))].ms),
      p99: near(rows[Math.floor(0.99 * (rows.length - 1))].ms),
      spread: expect.closeTo(Math.sqrt(total(rows.map((r) => (r.ms - mean) ** 2)) / (rows.length - 1)), 8),
      slowest: rows.at(-1).id,
    };
  });
  const sorted = (rows) => rows.toSorted((a, b) => (a.route + a.from).localeCompare(b.route + b.from));
  expect(expected).toHaveLength(6);
  expect(sorted(jsonlFile(w.path('out')))).toEqual(sorted(expected));
});

test("monthly billing counts a repeated call once, at its price then, in the customer's own months", async () => {
  const calls = generate(1000, { step: HOUR, jitter: HOUR }, (below, i) => ({
    id: `e${i}`,
    customer: `k${i % 2}`,
    product: `p${below(2)}`,
  }));
  // Every third call is sent again twelve hours on, every other one of those with the time of the retry.
  const sent = calls.flatMap((call, i) => {
    const again = i % 3 === 0 && calls[i - 12];
    return again ? [call, { ...again, time: i % 2 ? call.time : again.time }] : [call];
  });
  const prices = generate(30, { step: DAY, jitter: HOUR }, (below, i) => ({
    product: `p${i % 2}`,
    mills: below(5000),
  }));
  const decimal = (mills) => `${Math.floor(mills / 1000)}.${String(mills % 1000).padStart(3, '0')}`;
  const w = workspace({
    in: csv(withIsoTimes(sent)),
    prices: csv(
      withIsoTimes(prices)
        .reverse()
        .map(({ mills, ...rest }) => ({ ...rest, price: decimal(mills) })),
    ),
    customers: 'customer,zone\nk0,America/New_York\nk1,Asia/Tokyo\n',
  });
  const lists = ['--arg', 'prices=prices', '--arg', 'customers=customers'];
  await w.ok(...runOf('monthly-billing.ts', ...lists, '--batch-size', '97'));
  // New York's clocks went forward on 10 March. April has not ended.
  const starts = {
    k0: [Date.UTC(2024, 2, 1, 5), Date.UTC(2024, 3, 1, 4)],
    k1: [Date.UTC(2024, 1, 29, 15), Date.UTC(2024, 2, 31, 15)],
  };
  const monthOf = ({ customer, time }) =>
    ['February', 'March'][starts[customer].filter((start) => start <= time).length];
  const priceOf = (call) =>
    prices.findLast(({ product, time }) => product === call.product && time <= call.time);
  expectRows(
    parse(readFileSync(w.path('out')), { bom: true, columns: true }),
    groups(calls.filter(monthOf), (c) => c.customer + monthOf(c)).map((rows) => ({
      customer: rows[0].customer,
      timeZone: { k0: 'America/New_York', k1: 'Asia/Tokyo' }[rows[0].customer],
      month: `${monthOf(rows[0])} 2024`,
      calls: String(rows.length),
      unpriced: String(rows.filter((call) => !priceOf(call)).length),
      amount: decimal(total(rows.map((call) => priceOf(call)?.mills ?? 0))),
    })),
  );
});

test('the leaderboard shows every hour at once, and marks those that are final', async () => {
  const scores = generate(900, { step: MINUTE, jitter: 100 * MINUTE }, (below, i) => ({
    player: `p${below(20)}`,
    team: `t${below(5)}`,
    points: 1000 * below(100) + i,
  }));
  const w = workspace({ in: '' });
  for (const end of [400, 900]) {
    w.write('in', jsonl(withIsoTimes(scores.slice(0, end))));
    await w.ok(...runOf('leaderboard.ts', '--state', 's.db', '--batch-size', '97'));
    const watermark = Math.max(...scores.slice(0, end).map(({ time }) => time)) - 2 * HOUR;
    const podiums = groups(scores.slice(0, end), ({ time }) => floor(time, HOUR)).map((rows) => {
      const start = floor(rows[0].time, HOUR);
      const teams = groups(rows, ({ team }) => team).map((own) => ({
        team: own[0].team,
        points: total(own.map(({ points }) => points)),
        final: start + HOUR <= watermark,
      }));
      return [start, teams.sort((a, b) => b.points - a.points).slice(0, 3)];
    });
    expectRows([...new Map(jsonlFile(w.path('out')).map(({ key, after }) => [key, after]))], podiums);
  }
});

test('the windowed bolt sums sliding windows over a spout, and sends late tuples to their own stream', async () => {
  const tuples = generate(300, { step: SECOND, jitter: 9 * SECOND }, (below) => ({ value: below(100) })).map(
    ({ time, value }) => ({ ts: time, value }),
  );
  const w = workspace({ in: JSON.stringify(tuples) });
  await w.ok(...runOf('windowed-bolt.ts', '--arg', 'late=late', '--drain', '--batch-size', '29'));
  const late = tuples.filter(({ ts }, i) => tuples.slice(0, i).some((before) => before.ts - ts > 5 * SECOND));
  const expected = [];
  for (let start = T0 - 20 * SECOND; start < T0 + 10 * MINUTE; start += 10 * SECOND) {
    const end = start + 20 * SECOND;
    const rows = tuples.filter((t) => !late.includes(t) && t.ts >= start && t.ts < end);
    if (rows.length > 0) expected.push({ key: null, start, end, value: total(rows.map((t) => t.value)) });
  }
  expectRows(jsonlFile(w.path('out')), expected);
  expectRows(jsonlFile(w.path('late')), late);
});

test('two copies of the server count each view once, though one is killed and every view is sent again', async () => {
  const { cwd } = workspace();
  const ids = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
  const first = await serveExample(cwd);
  await until(async () => (await first.post(0)) === 204);
  const second = await serveExample(cwd);
  const live = await fetch(`${second.url}/live`);
  expect(await Promise.all(ids(0, 30).map(first.post))).toEqual(Array(30).fill(204));
  expect([await second.post(30), await first.get('p0'), await second.get('p0')]).toEqual([503, 10, 10]);

  const racing = ids(30, 60).map(first.post);
  await Promise.race(racing);
  first.child.kill('SIGKILL');
  const answered = (await Promise.allSettled(racing)).filter(({ value }) => value === 204).length;
  await until(async () => (await second.post(0)) === 204);
  const counts = () => Promise.all(['p0', 'p1', 'p2'].map(second.get));
  expect(total(await counts())).toBeGreaterThanOrEqual(30 + answered);
  await Promise.all(ids(0, 60).map(second.post));
  expect(await counts()).toEqual([20, 20, 20]);
  expect(await second.post('')).toBe(400);
  const rejected = await fetch(`${second.url}/views?page=no path&id=x`, { method: 'POST' });
  expect([rejected.status, await rejected.text()]).toEqual([422, expect.stringContaining('not a path')]);

  const authorization = `Basic ${btoa(`admin:${second.password}`)}`;
  for (const path of ['', '/', '/metrics', '/api/state/counts/p0', '/api/watch/counts'])
    expect((await fetch(`${second.url}/admin${path}`)).status).toBe(401);
  const shown = await fetch(`${second.url}/admin/api/state/counts/p0`, { headers: { authorization } });
  expect(await shown.json()).toEqual({ key: 'p0', value: 20 });

  second.child.kill('SIGTERM');
  const changes = parseJsonl((await live.text()).replaceAll('data: ', ''));
  expect(Object.fromEntries(changes.map(({ key, value }) => [key, value]))).toEqual({
    p0: 20,
    p1: 20,
    p2: 20,
  });
  expect(await second.exited).toEqual([0, null]);
});
