// `table`: each key's latest value.
import { encode } from '../../base/codec.ts';
import { preview, refuse } from '../../base/errors.ts';
import { compareText } from '../../base/key.ts';
import { isDate } from '../../base/realm.ts';
import type { Keyed, Operator, OperatorTask } from '../../contracts/operator.ts';
import { checkOptions, checkSyncFunction, notPromise } from '../checks.ts';
import type { Site } from '../step.ts';
import { namedTable } from './parts.ts';

type VersionPart = number | bigint | string;

export interface TableOptions<T, V> {
  value?: (row: T) => V;
  version?: (row: T) => number | bigint | Date | readonly (VersionPart | Date)[];
}

/** Stored: the last row of a key, if its value threw. It counts only while the key has no value. */
const FAILED = 'x';
/** Stored: a key's highest version, and whether the value of that row threw. */
const VERSION = 'v';
type Version = [parts: VersionPart[], threw?: true];

export function table<T, V>({ name }: Site, options: TableOptions<T, V> = {}): Operator {
  checkOptions(options, ['value', 'version'], `The table "${name}"`);
  const { value = (row: T): unknown => row, version } = options;
  checkSyncFunction(value, `The value of "${name}"`);
  if (version !== undefined) checkSyncFunction(version, `The version of "${name}"`);

  /** `undefined` deletes. */
  function valueOf(row: unknown): unknown {
    const given = notPromise(value(row as T), `The value of "${name}"`);
    if (given !== undefined) return given ?? undefined;
    refuse(
      'BAD_VALUE',
      `The value of "${name}" is undefined. Check the name of the field; to delete a key, give null.`,
    );
  }

  const task = version ? byVersion(valueOf, (row) => partsOf(version(row as T), name)) : byArrival(valueOf);
  const detail = version ? 'with a version' : 'without a version';
  return { ...namedTable({ kind: 'table', detail }, task), byArrival: !version, mirrors: true };
}

function byArrival(valueOf: (row: unknown) => unknown): OperatorTask {
  function put(row: unknown, keyed: Keyed, isRetry: boolean): void {
    const value = valueOf(row);
    keyed.set('', value);
    if (value === undefined || isRetry) keyed.set(FAILED, undefined);
  }
  return {
    needs({ retries }, needs) {
      if (retries !== undefined) for (const subkey of ['', FAILED]) needs.want(subkey);
    },
    onRow({ value: row, retries }, keyed) {
      if (retries === undefined) return put(row, keyed, false);
      const failed = keyed.get(FAILED) as [unknown] | undefined;
      if (failed && keyed.get('') === undefined) put(failed[0], keyed, true);
      else keyed.set(FAILED, undefined);
    },
    setAside({ value: row, retries }, keyed) {
      keyed.set('', undefined);
      if (retries === undefined) keyed.set(FAILED, [row]);
      return FAILED;
    },
  };
}

/** No order of rows changes the result, so a retry can take the letter's own row. */
function byVersion(
  valueOf: (row: unknown) => unknown,
  versionOf: (row: unknown) => VersionPart[],
): OperatorTask {
  function leadOf(parts: VersionPart[], keyed: Keyed): { lead: number; threw: boolean } {
    const held = keyed.get(VERSION) as Version | undefined;
    return { lead: held ? compareVersions(parts, held[0]) : 1, threw: held?.[1] ?? false };
  }
  return {
    needs(_, needs) {
      needs.want('');
      needs.want(VERSION);
    },
    onRow({ value: row }, keyed) {
      const parts = versionOf(row);
      const value = valueOf(row);
      // A value that cannot be stored is an error whether or not it wins.
      const text = value === undefined ? undefined : encode(value);
      const { lead, threw } = leadOf(parts, keyed);
      if (lead < 0) return;
      if (lead === 0 && !threw) {
        const held = keyed.get('');
        if (held === undefined || (text !== undefined && compareText(text, encode(held)) <= 0)) return;
      }
      keyed.set('', value);
      keyed.set(VERSION, [parts]);
    },
    setAside({ value: row }, keyed) {
      let parts;
      try {
        parts = versionOf(row);
        if (leadOf(parts, keyed).lead <= 0) return true;
      } catch {
        // Without a version, the row cannot be said to replace any other.
        return true;
      }
      keyed.set('', undefined);
      keyed.set(VERSION, [parts, true]);
      return true;
    },
  };
}

function partsOf(version: unknown, name: string): VersionPart[] {
  notPromise(version, `The version of "${name}"`);
  const given: unknown[] = Array.isArray(version) ? version : [version];
  const parts = given.map((part) => (isDate(part) ? part.getTime() : part));
  const isPart = (part: unknown): part is VersionPart =>
    typeof part === 'string' ? given === version : typeof part === 'bigint' || Number.isFinite(part);
  if (parts.every(isPart)) return parts;
  const advice =
    typeof version === 'string'
      ? " As text, '9' would outrank '10'. Convert it with Number() or new Date(), or write [text] to compare it as text."
      : '';
  refuse(
    'BAD_VALUE',
    `The version of "${name}" is ${preview(version, 80)}. Give a number, a bigint, a Date, or an array of those and strings.${advice}`,
  );
}

function compareVersions(a: VersionPart[], b: VersionPart[]): number {
  for (const [i, x] of a.slice(0, b.length).entries()) {
    const y = b[i]!;
    if ((typeof x === 'string') !== (typeof y === 'string')) {
      refuse(
        'BAD_VALUE',
        `The versions ${preview(a, 80)} and ${preview(b, 80)} cannot be compared. Give each part one type.`,
      );
    }
    const order =
      typeof x === 'string'
        ? compareText(x, y as string)
        : Number(x > (y as number)) - Number(x < (y as number));
    if (order !== 0) return order;
  }
  return a.length - b.length;
}
