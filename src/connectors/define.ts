import { preview, refuse } from '../base/errors.ts';
import { pairWrites } from '../contracts/sink-parts.ts';
import type { Sink } from '../contracts/sink.ts';
import type { Source } from '../contracts/source.ts';

/**
 * A source of your own: anything that can resume from a position. `read` gets the last position it returned, or
 * `undefined` at first. Positions are committed with the state, so each row counts once.
 */
export function defineSource<T, P = unknown>(source: Source<T, P>): Source<T, P> {
  checkSource(source, 'The argument of defineSource');
  return source;
}

/**
 * A sink of your own. `write` gets committed rows, one txid at a time. After a crash a delivery may come again
 * with the same rows, `lineage` and `txid`; record those with the rows to skip it. With `writeParts` too, a
 * txid need not fit in memory.
 */
export function defineSink<T, M = unknown>(sink: Sink<T, M>): Sink<T, M> {
  checkSink(sink, 'The argument of defineSink');
  return pairWrites(sink);
}

export function checkSource(source: unknown, what: string): void {
  const advice =
    'A source is made by readLines(path), readJsonl(path), readCsv(path) or defineSource({ ... }).';
  checkMethods(source, what, ['partitions', 'read'], ['wait', 'committed', 'reread', 'close'], advice);
}

export function checkSink(sink: unknown, what: string): void {
  const advice = 'A sink is made by writeJsonl(path), writeCsv(path) or defineSink({ write }).';
  checkMethods(sink, what, ['write'], ['writeParts', 'open', 'close'], advice);
}

function checkMethods(
  value: unknown,
  what: string,
  needed: string[],
  optional: string[],
  advice: string,
): void {
  if (typeof value !== 'object' || value === null)
    refuse('BAD_PLAN', `${what} is ${preview(value, 80)}. ${advice}`);
  for (const name of [...needed, ...optional]) {
    const method = (value as Record<string, unknown>)[name];
    if (typeof method === 'function' || (method === undefined && optional.includes(name))) continue;
    refuse('BAD_PLAN', `${what} needs "${name}" to be a function. ${advice}`);
  }
}
