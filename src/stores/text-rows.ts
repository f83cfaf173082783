// Stored, by Redis and the key-value stores: the tables' names, and each row's id and text. docs/reference/redis.md
// describes them for users. Ids sort by their bytes. A row that is counted ends in `*`, as no JSON text does.
import { Phase, type TimerClock } from '../contracts/operator.ts';
import type { SnapshotRows } from '../contracts/snapshot.ts';
import type { LetterFilter, Stored, StoredLetter, StoredTimer } from '../contracts/store.ts';
import { partitionId } from '../contracts/stored.ts';
import { keepsRetry } from './rules.ts';

export type Row = readonly [id: string, text: string];

/** Escaped, so that a name holds no NUL and no lone surrogate. */
export const escaped = (name: string): string => JSON.stringify(name).slice(1, -1);
export const unescaped = (text: string): string => JSON.parse(`"${text}"`) as string;

export const PARTITIONS = 'partitions';
export const LETTERS = 'letters';
export const CHECKPOINTS = 'checkpoints';
export const OUTBOX = 'outbox:';
export const CLOCKS: readonly TimerClock[] = ['event', 'wall'];

export const stateTable = (name: string): string => `state:${escaped(name)}`;
export const timerTable = (name: string, clock: TimerClock): string => `timers:${clock}:${escaped(name)}`;
export const outboxTable = (sink: string): string => OUTBOX + escaped(sink);
export const tablesOf = (name: string): string[] => [
  stateTable(name),
  ...CLOCKS.map((clock) => timerTable(name, clock)),
];

export const numberId = (number: number): string => String(number).padStart(16, '0');

export const entryId = (key: string, subkey: string): string => (subkey === '' ? key : `${key}\0${subkey}`);

type Entry = Omit<SnapshotRows['entries'], 'name'>;

/** Open windows are counted. */
export function entryRow({ key, subkey, value, shown, start, end }: Entry): Row {
  const id = entryId(key, subkey);
  if (shown === null && start === null && end === null) return [id, String(value)];
  const isWindow = end !== null && (subkey === '' || shown !== null);
  return [id, `${value}\n${shown ?? ''}\n${start ?? ''}\n${end ?? ''}\n${isWindow ? '*' : ''}`];
}

const NUMBER = /^-?\d+(\.\d+)?(e[+-]\d+)?$/;
const storedOf = (text: string): Stored => (NUMBER.test(text) ? Number(text) : text);

export function entryValue(text: string): Stored {
  const end = text.indexOf('\n');
  return storedOf(end < 0 ? text : text.slice(0, end));
}

export function entryOf([id, text]: Row): Entry {
  const cut = id.indexOf('\0');
  const [value, shown, start, end] = text.split('\n');
  return {
    key: cut < 0 ? id : id.slice(0, cut),
    subkey: cut < 0 ? '' : id.slice(cut + 1),
    value: storedOf(value!),
    shown: shown ? storedOf(shown) : null,
    start: start ? Number(start) : null,
    end: end ? Number(end) : null,
  };
}

const bits = Buffer.alloc(8);

/** Flips a double's bytes so that they sort as the numbers do, or back. */
function flip(isNegative: boolean): void {
  if (!isNegative) bits[0]! ^= 0x80;
  else for (let i = 0; i < 8; i++) bits[i]! ^= 0xff;
}

export function timerId({ time, phase, key, id }: StoredTimer): string {
  bits.writeDoubleBE(time + 0);
  flip(time < 0);
  return `${bits.toString('hex')}${phase}${key}\0${id}`;
}

/** Rows that wait for the watermark are counted. */
export function timerRow(timer: StoredTimer, clock: TimerClock): Row {
  const waits = clock === 'event' && timer.phase === Phase.After;
  return [timerId(timer), `${timer.value === null ? '-' : `=${timer.value}`}${waits ? '*' : '.'}`];
}

export function timerOf([id, text]: Row): StoredTimer {
  bits.write(id.slice(0, 16), 'hex');
  flip(bits[0]! < 0x80);
  const cut = id.indexOf('\0');
  return {
    time: bits.readDoubleBE(),
    phase: Number(id[16]) as Phase,
    key: id.slice(17, cut),
    id: id.slice(cut + 1),
    value: text[0] === '-' ? null : text.slice(1, -1),
  };
}

export function partitionRow({ txid, ...record }: SnapshotRows['partitions']): Row {
  return [partitionId(record), `${txid}\n${JSON.stringify(record)}`];
}

export function partitionOf(text: string): SnapshotRows['partitions'] {
  const [txid, record] = text.split('\n');
  return { ...JSON.parse(record!), txid: Number(txid) };
}

export const partId = (txid: number, part: number): string => numberId(txid) + numberId(part);
export const txidOfPart = (id: string): number => Number(id.slice(0, 16));
export const partNumberOf = (id: string): number => Number(id.slice(16));

/** A txid's first part is counted. */
export function outboxRow({ txid, lineage, rows }: SnapshotRows['outbox'], part: number): Row {
  return [partId(txid, part), `${lineage}\n${rows}${part === 0 ? '*' : '.'}`];
}

export function outboxPartOf([id, text]: Row): Omit<SnapshotRows['outbox'], 'sink'> {
  const cut = text.indexOf('\n');
  return { txid: txidOfPart(id), lineage: text.slice(0, cut), rows: text.slice(cut + 1, -1) };
}

/** The bounds of a txid's parts. */
export const partsOf = (txid: number): [string, string] => [`[${numberId(txid)}`, `(${numberId(txid + 1)}`];

/** Dead letters and checkpoints, by id and by txid. */
export const jsonRow = (number: number, value: object): Row => [numberId(number), JSON.stringify(value)];

/** After a rewind, the dead letters up to an id keep their retry only if they come from one of these sources or steps. */
export interface Rewind {
  readonly upToId: number;
  readonly sources: readonly string[];
}

/** Between which ids a purge has to look, and which of the rows there it takes. */
export function purgeOf(
  { reason, upToId = Infinity, ids }: LetterFilter,
  letterIdMax: number,
): { firstId: number; lastId: number; takes: (row: Row) => boolean } {
  const among = ids && new Set(ids.map(numberId));
  return {
    firstId: ids?.[0] ?? 0,
    lastId: Math.min(upToId, letterIdMax, ids ? (ids.at(-1) ?? 0) : Infinity),
    takes: ([id, text]) =>
      (!among || among.has(id)) && (!reason || (JSON.parse(text) as StoredLetter).reason === reason),
  };
}

/** Rewinds are applied as letters are read, so that a reset takes no longer with a million of them. */
export function letterOf(text: string, { rewinds }: { readonly rewinds: readonly Rewind[] }): StoredLetter {
  const letter = JSON.parse(text) as StoredLetter;
  const mayRetry = rewinds.every(
    ({ upToId, sources }) => letter.id > upToId || keepsRetry(letter.operator, sources),
  );
  return mayRetry ? letter : { ...letter, retry: null };
}
