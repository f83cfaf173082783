// An aggregate is the list of what each of its rows gave to each field. Results are worked out from the whole list.
import { decimalExtreme, decimalSum, deviation, quantileOf, ranked } from '../../statistics.mjs';
import { compile, numberFunction, reduceFunction } from '../code.mjs';

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

const RESULTS = {
  count: (rows) => rows.length,
  last: (rows) => rows.at(-1),
  reducer: (lists) => lists.flat(),
  sum: total,
  min: (numbers) => (numbers.length > 0 ? Math.min(...numbers) : null),
  max: (numbers) => (numbers.length > 0 ? Math.max(...numbers) : null),
  mean: (numbers) => (numbers.length > 0 ? total(numbers) / numbers.length : null),
  combiner: (numbers) => numbers.reduce((a, b) => a ^ b, 0),
  countDistinct: (numbers) => new Set(numbers).size,
  approxDistinct: (numbers) => new Set(numbers).size,
  sumDecimal: decimalSum,
  minDecimal: (decimals) => decimalExtreme(decimals, 1),
  maxDecimal: (decimals) => decimalExtreme(decimals, -1),
  minBy: (scored) => ranked(scored, 1)[0] ?? null,
  maxBy: (scored) => ranked(scored, -1)[0] ?? null,
  topK: (scored) => ranked(scored, -1).slice(0, 2),
  quantile: (numbers) => quantileOf(numbers, 0.7),
  stddev: deviation,
};

/** Calls the functions that are called as a row arrives. */
export function lift(node, row) {
  function of(kind) {
    if (['count', 'last', 'reducer'].includes(kind)) return row;
    const value = compile(numberFunction(node, kind))(structuredClone(row));
    return ['minBy', 'maxBy', 'topK'].includes(kind) ? { row: structuredClone(row), score: value } : value;
  }
  return Object.fromEntries(node.fields.map((kind) => [kind, of(kind)]));
}

/** Calls the reducer, which is called as a row is counted. Every generated one appends to a list. */
export function reduce(node, lifted, counts = () => true) {
  const part = Object.fromEntries(
    Object.entries(lifted).filter(([kind]) => node.fields.includes(kind) && counts(kind)),
  );
  return part.reducer ? { ...part, reducer: compile(reduceFunction(node))([], { ...part.reducer }) } : part;
}

export function resultOf(node, parts) {
  const of = (kind) => RESULTS[kind](parts.filter((part) => kind in part).map((part) => part[kind]));
  return node.isObject ? Object.fromEntries(node.fields.map((kind) => [kind, of(kind)])) : of(node.fields[0]);
}
