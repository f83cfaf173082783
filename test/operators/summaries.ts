// Every aggregator, beside what it should give for a list of rows.
import {
  approxDistinct,
  combiner,
  count,
  countDistinct,
  last,
  max,
  maxBy,
  maxDecimal,
  mean,
  min,
  minBy,
  minDecimal,
  quantile,
  reducer,
  stddev,
  sum,
  sumDecimal,
  topK,
} from '../../src/pipeline/index.ts';
import { exactQuotient } from './fractions.ts';
import type { Row } from './scenario.ts';
import { decimalExtreme, decimalSum, deviation, ranked, roundedQuantile } from './statistics.ts';

const value = (row: Row) => row.value;
const values = (rows: Row[]) => rows.map(value).filter((v) => v !== null);
const unlessEmpty = (rows: Row[], fn: (values: number[]) => number) =>
  values(rows).length ? fn(values(rows)) : null;
const columns = (row: Row) => (row.value === null ? null : [row.time % 2 ? 'odd' : 'even', row.value]);

const ALL = {
  count: [count(), (rows) => rows.length],
  sum: [sum(value), (rows) => exactQuotient(values(rows))],
  bigSum: [
    sum((row: Row) => BigInt(row.time) << 70n),
    (rows) => BigInt(rows.reduce((total, row) => total + row.time, 0)) << 70n,
  ],
  mean: [mean(value), (rows) => unlessEmpty(rows, (all) => exactQuotient(all, all.length))],
  min: [min(value), (rows) => unlessEmpty(rows, (all) => Math.min(...all))],
  max: [max(value), (rows) => unlessEmpty(rows, (all) => Math.max(...all))],
  topK: [
    topK(2, value),
    (rows) =>
      rows
        .filter((row) => row.value !== null)
        .sort((a, b) => b.value! - a.value! || (a.id < b.id ? -1 : 1))
        .slice(0, 2),
  ],
  sumDecimal: [sumDecimal(value), (rows) => decimalSum(values(rows))],
  minDecimal: [minDecimal(value), (rows) => decimalExtreme(values(rows), 1)],
  maxDecimal: [maxDecimal(value), (rows) => decimalExtreme(values(rows), -1)],
  minBy: [minBy(columns), (rows) => ranked(rows, columns, 1, JSON.stringify)[0] ?? null],
  maxBy: [maxBy(columns), (rows) => ranked(rows, columns, -1, JSON.stringify)[0] ?? null],
  quantile: [quantile(value, 0.75), (rows) => roundedQuantile(values(rows), 0.75)],
  stddev: [stddev(value), (rows) => deviation(values(rows))],
  // So few values are counted exactly.
  approxDistinct: [approxDistinct(value), (rows) => new Set(values(rows)).size],
  // It changes both of its arguments, as careless code may.
  combiner: [
    combiner({
      zero: [] as string[],
      init: (row: Row) => [row.id],
      combine: (a, b) => (a.push(...b.splice(0)), a.sort()),
    }),
    (rows) => rows.map((row) => row.id).sort(),
  ],
  countDistinct: [countDistinct(value), (rows) => new Set(values(rows)).size],
  distinctPairs: [
    countDistinct((row: Row) => ['ü', row.time % 3 === 0]),
    (rows) => new Set(rows.map((row) => row.time % 3 === 0)).size,
  ],
  last: [last(), (rows) => rows.at(-1)],
  reducer: [
    reducer({ init: [] as string[], reduce: (ids, row: Row) => (ids.push(row.id), ids) }),
    (rows) => rows.map((row) => row.id),
  ],
} satisfies Record<string, [unknown, (rows: Row[]) => unknown]>;

type Name = keyof typeof ALL;

/** One name is that aggregator alone; a list is an object of them. */
export type Choice = Name | Name[];

const MERGING: Name[] = [
  'count',
  'sum',
  'bigSum',
  'mean',
  'min',
  'max',
  'topK',
  'combiner',
  'sumDecimal',
  'minDecimal',
  'maxDecimal',
  'minBy',
  'maxBy',
  'quantile',
  'stddev',
  'approxDistinct',
];
const ORDER_FREE: Name[] = [...MERGING, 'countDistinct', 'distinctPairs'];

export const orderFree: Choice[] = [
  ORDER_FREE,
  ORDER_FREE,
  ORDER_FREE,
  MERGING,
  MERGING,
  MERGING,
  ORDER_FREE,
  ORDER_FREE,
  MERGING,
  MERGING,
  ...ORDER_FREE,
];
export const everything: Name[] = [...ORDER_FREE, 'last', 'reducer'];
export const ordered: Choice[] = [everything, everything, 'last', 'reducer', 'countDistinct'];

export function aggregatorOf(choice: Choice): any {
  return Array.isArray(choice)
    ? Object.fromEntries(choice.map((name) => [name, ALL[name][0]]))
    : ALL[choice][0];
}

export function summaryOf(choice: Choice, rows: Row[]): unknown {
  return Array.isArray(choice)
    ? Object.fromEntries(choice.map((name) => [name, ALL[name][1](rows)]))
    : ALL[choice][1](rows);
}
