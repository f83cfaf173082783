// Pieces of SQL text. Values never go into it: they are parameters.
import { refuse } from '../../base/errors.ts';
import { hashText } from '../../base/key.ts';

/** The server would cut a longer name without a word, and two names could become one. */
const NAME_BYTES_MAX = 63;

export function quoteName(name: string, what: string): string {
  if (typeof name === 'string' && /^[^\0\p{Cs}]+$/u.test(name) && Buffer.byteLength(name) <= NAME_BYTES_MAX) {
    return `"${name.replaceAll('"', '""')}"`;
  }
  refuse(
    'USAGE',
    `${JSON.stringify(name)} cannot name ${what}. A PostgreSQL name is text of 1 to ${NAME_BYTES_MAX} bytes.`,
  );
}

/**
 * An expression that makes its transaction wait for the disk, even where the server's default is not to. It also lets
 * through the warning by which the server says that it has stopped waiting for a synchronous standby.
 */
export const DURABLY = `set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
  || set_config('client_min_messages', 'warning', true)`;

/** Collects a statement's parameters. */
export class Parameters {
  readonly values: unknown[] = [];

  add(value: unknown, type: string): string {
    return `$${this.values.push(value)}::${type}`;
  }

  /** The subquery hides the array's length, or the planner would compile a long one's plan to machine code. */
  array(values: readonly unknown[], type: string): string {
    return `(SELECT ${this.add(values, `${type}[]`)})`;
  }
}

/** "LSTR": the first half of our advisory locks' keys. */
const LOCK_CLASS = 0x4c535452;

/** A statement by which those who would create the same thing take turns, until their transactions end. */
export const lockName = (name: string): string =>
  `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, ${hashText(name)})`;
