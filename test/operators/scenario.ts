// Random inputs and ways to run them. Each property compares a run with a plain computation over the same rows.
import fc from 'fast-check';
import { encode } from '../../src/base/codec.ts';
import {
  defineSink,
  defineSource,
  pipeline,
  type PipelineBuilder,
  type Stream,
} from '../../src/pipeline/index.ts';
import { FAULT_KINDS } from '../../src/testing/simulator/faults.ts';
import { runTest } from '../../src/testing.ts';

export interface Row {
  /** Sorts by partition, then offset. */
  id: string;
  key: string | number;
  time: number;
  value: number | null;
}

export const source = defineSource<Row>({
  partitions: () => [],
  read: () => ({ rows: [], position: undefined }),
});
export const sink = defineSink<unknown>({ write() {} });

const draft = fc.record({
  key: fc.constantFrom<Row['key']>('a', 'a', 'é\n', 1, '1'),
  step: fc.integer({ min: -4, max: 8 }),
  value: fc.constantFrom(null, 0.1, 0.2, 0.7, -3, 5, 1e16, -1e16),
});

/** Times wander upwards across 1970, so that rows are on time, out of order, tied and late. */
export function partitions(maxLength = 3) {
  const drafts = fc.array(draft, { minLength: 1, maxLength: 14, size: 'max' });
  return fc.array(drafts, { minLength: 1, maxLength }).map((all) =>
    all.map((rows, partition) => {
      let time = -12;
      return rows.map(({ key, step, value }, offset): Row => {
        return { id: `${partition}.${String(offset).padStart(2, '0')}`, key, time: (time += step), value };
      });
    }),
  );
}

export const lags = fc.constantFrom(0, 3, 10, 100);

const fault = fc.record({
  kind: fc.constantFrom(...FAULT_KINDS),
  txid: fc.integer({ min: 1, max: 4 }),
  skip: fc.nat(3),
  variant: fc.nat(20),
});

export const settings = fc.record({
  batchSize: fc.constantFrom(1, 2, 5, 100),
  workers: fc.integer({ min: 1, max: 3 }),
  faults: fc.array(fault, { maxLength: 3 }),
  seed: fc.nat(),
});

/** For a longer search: `SEED=7 RUNS=500 npx vitest run test/operators`. */
export const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 20) };

export function asInput<T>(parts: T[][]) {
  return Object.fromEntries(parts.map((rows, i) => [`p${i}`, rows]));
}

/** Runs a pipeline over the source `rows`. What `build` returns goes to the sink `out`. */
export async function run<T = Row>(
  parts: T[][],
  options: object,
  build: (rows: Stream<T>, p: PipelineBuilder) => Stream<unknown> | void,
) {
  const program = pipeline('test', (p) => {
    const out = build(p.source('rows', source) as Stream<never>, p);
    if (out) out.sink('out', sink);
  });
  const inputs = { rows: asInput(parts), ...(options as { inputs?: object }).inputs };
  const result = await runTest(program, { ...options, inputs });
  return { ...result, out: (result.sinks.out ?? []) as any[] };
}

export const timed = <T extends { time: number }>(rows: Stream<T>, lag: number) =>
  rows.eventTime((row) => row.time, { lag });

export const byKey = <T extends { time: number; key: Row['key'] }>(rows: Stream<T>, lag: number) =>
  timed(rows, lag).groupBy((row) => row.key);

/** The rows that are no more than `lag` behind any before them in their partition. */
export function onTime(parts: Row[][], lag: number) {
  return parts.flatMap((rows) =>
    rows.filter((row, i) => rows.slice(0, i).every(({ time }) => row.time >= time - lag)),
  );
}

/** The sort is stable, so ties stay in the order of partition and offset. */
export const inTimeOrder = (rows: Row[]) => rows.toSorted((a, b) => a.time - b.time);

export function groups(rows: Row[]) {
  return [...new Set(rows.map((row) => row.key))].map(
    (key) => [key, rows.filter((row) => row.key === key)] as const,
  );
}

/** For comparing rows whose order is not promised. */
export const bag = (rows: readonly unknown[]) => rows.map((row) => encode(row)).sort();

/** Reads `a@1 b@5` as rows. */
export function rowsOf(text: string) {
  return text.split(' ').map((word) => ({ key: word.split('@')[0]!, time: Number(word.split('@')[1]) }));
}

export const windowsText = (rows: any[]) =>
  rows.map(({ key, start, end, value }) => `${key}[${start},${end})=${value}`);
