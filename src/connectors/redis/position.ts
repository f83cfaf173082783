// Whether a stream still goes on from a saved position. A stream has no identity and its ids have gaps, so this
// counts: Redis says how many entries were ever added and how many are left.
import { createHash } from 'node:crypto';

/** A storage format. */
export interface Position {
  /** Reading goes on after this id. */
  readonly id: string;
  /** How many of the entries ever added are not to be read any more. */
  readonly passed: number;
  /** Of the entry at `id`, if it was read. */
  readonly print?: string;
  /** The id of the first entry that was read, unless a release that did not note it read that. */
  readonly first?: string;
}

export type RawEntry = readonly [id: Buffer, fields: readonly Buffer[]];

/** A stream at one instant. */
export interface StreamReading {
  readonly added: number;
  readonly length: number;
  /** `null` if it is empty. */
  readonly firstId: string | null;
  readonly lastId: string;
  /** The highest id removed by XDEL. Trimming does not raise it. */
  readonly deletedId: string;
  /** The entry at the position. */
  readonly current: RawEntry | undefined;
  /** The next ones, and whether they are the last. */
  readonly entries: readonly RawEntry[];
  readonly isEnd: boolean;
}

export const START: Position = { id: '0-0', passed: 0 };

export function compareIds(a: string, b: string): number {
  const [x, y] = [a, b].map((id) => id.split('-').map(BigInt)) as [[bigint, bigint], [bigint, bigint]];
  return Number(x[0] - y[0] || x[1] - y[1]);
}

export function printOf([, fields]: RawEntry): string {
  const hash = createHash('sha256');
  for (const part of fields) hash.update(`${part.length}:`).update(part);
  return hash.digest('base64url').slice(0, 11);
}

export type Finding =
  | { readonly kind: 'sound' }
  /** Entries were removed before they were read. */
  | { readonly kind: 'removed'; readonly count: number }
  /** The stream is gone, or is a new one that starts after the position. */
  | { readonly kind: 'renewed' }
  /** It has ids up to the position, but not the entries that were read. */
  | { readonly kind: 'rewritten' };

export function examine(position: Position, reading: StreamReading): Finding {
  const { added, length, firstId, current } = reading;
  if (added === 0) return { kind: position.passed === 0 ? 'sound' : 'renewed' };
  if (compareIds(reading.lastId, position.id) < 0) return { kind: 'rewritten' };
  const unread = added - position.passed;
  if (firstId === null || compareIds(firstId, position.id) > 0) {
    if (length === unread) return { kind: 'sound' };
    return length > unread ? { kind: 'renewed' } : { kind: 'removed', count: unread - length };
  }

  const isSame =
    position.print === undefined ||
    (current ? position.print === printOf(current) : compareIds(reading.deletedId, position.id) >= 0);
  // A position that has passed nothing has nothing behind it.
  if (!isSame || position.passed === 0 || reading.entries.length > unread) return { kind: 'rewritten' };
  // Entries that XDEL took from the middle are missed only at the end.
  const count = reading.isEnd ? unread - reading.entries.length : 0;
  return count > 0 ? { kind: 'removed', count } : { kind: 'sound' };
}
