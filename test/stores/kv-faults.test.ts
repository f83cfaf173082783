// The simulator, with each task on a key-value store of its own, so that faults strike inside the store's methods.
// `npm run soak -- --only kv` strikes every call with every fault.
import { count, countDistinct, pipeline, sum, tumbling } from 'leister';
import { expect, test } from 'vitest';
import { UnreachableError } from '../../src/base/errors.ts';
import { planOf } from '../../src/pipeline/planner.ts';
import type { KvBackend } from '../../src/stores/kv/contract.ts';
import { keysOf, runsOf, type KvHead } from '../../src/stores/kv/head.ts';
import { readRecord } from '../../src/stores/kv/records.ts';
import { kvServer } from '../../src/stores/kv/server.ts';
import { Space } from '../../src/stores/kv/space.ts';
import { KvStore } from '../../src/stores/kv/store.ts';
import type { Point } from '../../src/testing/simulator/boundary.ts';
import { FAULTS } from '../../src/testing/simulator/faults.ts';
import { seededRandom } from '../../src/testing/simulator/random.ts';
import { Simulation } from '../../src/testing/simulator/simulation.ts';
import { resultOf } from '../../src/testing/trial.ts';
import { sink, source } from '../testing/simulator/support.ts';
import { MemoryKv, tinyTuning } from './kv-memory.ts';

const SEED = Number(process.env.SEED ?? 1);
const IS_SOAK = process.env.KV_SOAK !== undefined;

type Row = { k: string; t: number; n: number };

const program = pipeline('kv', (p) => {
  const rows = p.source('in', source<Row>()).eventTime((row) => row.t, { lag: 0 });
  const keyed = rows.groupBy((row) => row.k);
  keyed.persistentAggregate('totals', { rows: count(), kinds: countDistinct((row) => row.n) });
  keyed
    .window(tumbling(10))
    .aggregate(
      'tens',
      sum((row) => row.n),
    )
    .sink('closed', sink());
  rows.sink('out', sink());
});

function inputOf(seed: number, length: number): Row[] {
  const random = seededRandom(seed);
  const below = (limit: number) => Math.floor(random() * limit);
  // Every fifth is late.
  return Array.from({ length }, (_, i) => ({
    k: 'abcd'[below(4)]!,
    t: i % 5 === 4 ? -50 : 3 * i,
    n: below(3),
  }));
}

function modelOf(all: Row[]) {
  const rows = all.filter(({ t }) => t >= 0);
  const keys = [...new Set(rows.map(({ k }) => k))].sort();
  const of = (key: string) => rows.filter(({ k }) => k === key);
  const startOf = ({ t }: Row) => t - (t % 10);
  return {
    totals: keys.map((key) => ({
      key,
      value: { rows: of(key).length, kinds: new Set(of(key).map(({ n }) => n)).size },
    })),
    tens: keys.flatMap((key) =>
      [...new Set(of(key).map(startOf))].map((start) => {
        const value = of(key).reduce((all, row) => all + (startOf(row) === start ? row.n : 0), 0);
        return { key, start, end: start + 10, value };
      }),
    ),
    out: rows,
    late: all.filter(({ t }) => t < 0),
  };
}

/** What the server does with a call, beside the simulator's own faults. */
const MISHAPS = ['late', 'late-after-crash', 'twice', 'partly', 'denied'] as const;
const KINDS = ['crash', 'zombie-process', 'zombie-task', 'store-error', 'slow', ...MISHAPS] as const;
type Kind = (typeof KINDS)[number];
/** It strikes at the first call from `at` on that it can. */
type Fault = { kind: Kind; at: number; phase: Point['phase']; variant: number };

const isWrite = (name: string) => ['swap', 'put', 'remove'].includes(name);

function canStrike({ kind, phase }: Fault, point: Point): boolean {
  if (kind === 'slow') return point.phase === phase;
  if (!MISHAPS.includes(kind as never)) return point.phase === phase && FAULTS[kind].applies(point);
  if (point.phase !== 'before' || !isWrite(point.name)) return false;
  return kind === 'denied' ? point.name === 'swap' : kind !== 'partly' || point.name !== 'swap';
}

/** Runs to the end, checks the results and the server, and tells what happened. */
async function run(seed: number, rows: number, faults: Fault[]) {
  const [kv, tuning, input] = [new MemoryKv(), tinyTuning(), inputOf(seed, rows)];
  const headNow = async () => (await readRecord<KvHead>(kv, 'head'))!.value;
  const server = kvServer(() => kv, { ...tuning, cacheBytes: 0 });
  const sim = new Simulation({
    ...{ seed, plan: () => planOf(program), inputs: { in: { p: input } }, workers: 1 + (seed % 2) },
    settings: { batchSize: 3, ...(seed % 2 === 0 && { batchBytes: 200 }) },
    store: await server.open(''),
  });
  // A transaction of the source cannot be cut, so with little memory it is staged in pieces.
  const last = input.at(-1)!;
  sim.world.continues = (row) => seed % 2 === 0 && (row as Row).n > 0 && (row as Row).t !== last.t;
  const { audit } = sim.world;
  const seen = { calls: [] as string[], struck: [] as Kind[], pieces: 0, merges: 0 };
  let head = await headNow();
  let late: { after: number; act(): Promise<unknown> }[] = [];
  let mishap: Fault | undefined;

  /** The audit hears of a commit from the server, whether or not its task ever does. */
  async function apply(name: string, args: unknown[]) {
    const result = await kv[name](...args);
    if (name === 'swap' && args[0] === 'head' && result) {
      const before = head;
      head = await headNow();
      if (head.txid !== before.txid) audit.committed(head as never);
      else if (head.attempt !== before.attempt && head.owner) await audit.recovered(head);
      else if (runsOf(head).some(({ id }) => !runsOf(before).some((run) => run.id === id))) seen.merges++;
    }
    const lost =
      isWrite(name) &&
      runsOf(head)
        .flatMap(keysOf)
        .find((key) => !kv.blocks.has(key));
    if (lost) audit.broken ??= `The head needs ${lost}, which is not there after a ${name}.`;
    return result;
  }

  async function serve(name: string, args: unknown[]) {
    const [fault, due] = [mishap, late.filter((one) => one.after-- <= 0)];
    [mishap, late] = [undefined, late.filter((one) => !due.includes(one))];
    for (const { act } of due) await act();
    if (!fault) return name === 'now' ? sim.nowMs : apply(name, args);
    const { kind, variant } = fault;
    if (kind === 'denied') return apply(name, args).then(() => false);
    if (kind === 'partly') await apply(name, [(args[0] as unknown[]).filter((_, i) => (i + variant) % 2)]);
    else late.push({ after: variant, act: () => apply(name, args) });
    if (kind === 'twice') return apply(name, args);
    throw new UnreachableError('simulated outage');
  }

  const stores = new Map<Point['actor'], KvStore>();
  sim.world.storeFor = (actor) => {
    const calls = ['read', 'swap', 'get', 'put', 'remove', 'list', 'now'].map((name) => [
      name,
      (...args: unknown[]) => sim.boundary.call({ actor, target: 'store', name }, () => serve(name, args)),
    ]);
    const backend: KvBackend = { shown: kv.shown, limits: kv.limits, ...Object.fromEntries(calls) };
    const store = stores.get(actor) ?? new KvStore(new Space(backend, true, tuning));
    stores.set(actor, store);
    return store;
  };

  const armed = new Set(faults);
  sim.arm((point) => {
    if (point.target !== 'store') return undefined;
    if (point.phase === 'before') seen.calls.push(point.name);
    if (point.name === 'put' && point.actor.component !== 'committer') seen.pieces++;
    const fault = [...armed].find((one) => seen.calls.length > one.at && canStrike(one, point));
    if (!fault || !sim.process?.isCurrent(point.actor)) return undefined;
    armed.delete(fault);
    seen.struck.push(fault.kind);
    const strike = { sim, point, variant: fault.variant, tell: (text: string) => sim.struck(text) };
    if (fault.kind in FAULTS) return FAULTS[fault.kind].strike(strike);
    sim.struck(`A ${point.name} by ${point.actor.label} is ${fault.kind}.`);
    if (fault.kind === 'slow') return { hold: sim.afterPoints(fault.variant) };
    mishap = fault;
    return fault.kind === 'late-after-crash' ? FAULTS.crash.strike(strike) : undefined;
  });

  try {
    await sim.finish();
    for (const { act } of late) await act();
    const { states, sinks, deadLetters } = (await resultOf(sim)).result;
    const windows = [...sinks.closed!, ...states.tens!] as { key: string; start: number }[];
    const tens = windows.sort((a, b) => a.key.localeCompare(b.key) || a.start - b.start);
    const found = { ...states, tens, out: sinks.out, late: deadLetters.map(({ row }) => row) };
    expect([audit.broken, found]).toEqual([undefined, modelOf(input)]);
    expect(await sim.world.store.counts()).toMatchObject({ deadLetters: found.late.length, undelivered: [] });
    // The next recovery leaves no block but those that the head needs.
    await sim.world.store.recover('next', true);
    await sim.close();
    expect([...kv.blocks.keys()].sort()).toEqual(runsOf(head).flatMap(keysOf).sort());
    return seen;
  } catch (error) {
    const story = sim.history.flatMap((one) => ('text' in one ? [one.text] : []));
    throw new Error([`Seed ${seed}, ${rows} rows: ${JSON.stringify(faults)}`, ...story].join('\n'), {
      cause: error,
    });
  }
}

const variantOf = (random: () => number) => Math.floor(random() ** 2 * 150);

test('results are exact after a crash or a zombie at every call', { timeout: 3_600_000 }, async () => {
  const random = seededRandom(SEED);
  const rows = IS_SOAK ? 8 : 6;
  for (const seed of IS_SOAK ? [SEED, SEED + 1] : [SEED]) {
    const { calls } = await run(seed, rows, []);
    expect(calls).toEqual(expect.arrayContaining(['read', 'swap', 'get', 'put', 'remove', 'list']));
    let struck = 0;
    for (const [at, name] of calls.entries()) {
      const forms = (kinds: readonly Kind[], phases: Point['phase'][]) =>
        kinds.flatMap((kind) => phases.map((phase) => ({ kind, at, phase, variant: variantOf(random) })));
      const stops = forms(['crash', 'zombie-process', 'zombie-task'], ['before', 'after']);
      const others = [
        ...forms(['store-error', 'slow'], ['before', 'after']),
        ...forms(isWrite(name) ? MISHAPS : [], ['before']),
      ];
      const pick = (list: Fault[]) => list[Math.floor(random() * list.length)]!;
      const chosen = IS_SOAK
        ? [...stops, ...others]
        : [pick(stops), ...(isWrite(name) ? [pick(others)] : [])];
      for (const fault of chosen) struck += (await run(seed, rows, [fault])).struck.length;
    }
    expect(struck).toBeGreaterThan(calls.length);
    if (IS_SOAK) console.log(`Seed ${seed}: ${struck} faults at ${calls.length} calls`);
  }
});

test('and after many faults in one run, which meets pieces and merges', { timeout: 3_600_000 }, async () => {
  const all = { struck: new Set<Kind>(), pieces: 0, merges: 0 };
  for (let seed = SEED; seed < SEED + (IS_SOAK ? 100 : 6); seed++) {
    const random = seededRandom(seed);
    const faults = Array.from({ length: 12 }, (): Fault => {
      const [kind, phase] = [
        KINDS[Math.floor(random() * KINDS.length)]!,
        random() < 0.5 ? 'before' : 'after',
      ] as const;
      return { kind, phase, at: Math.floor(random() * 800), variant: variantOf(random) };
    });
    const { struck, pieces, merges } = await run(seed, 30, faults);
    for (const kind of struck) all.struck.add(kind);
    all.pieces += pieces;
    all.merges += merges;
  }
  expect(all.struck).toEqual(new Set(KINDS));
  expect([all.pieces, all.merges]).not.toContain(0);
});
