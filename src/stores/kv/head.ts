// Stored: the head, which is the one record that says what a state holds. Nothing that it leads to ever changes.
import { total } from '../../base/total.ts';
import type { Declared, Head } from '../../contracts/store.ts';
import { escaped, OUTBOX, unescaped, type Rewind } from '../text-rows.ts';

/** A `null` hides the rows that older runs have under this id. */
export type Change = readonly [id: string, text: string | null];

/** A node is JSON of `bytes`, gzipped and cut into `count` of its run's blocks. */
export type Place = readonly [first: number, count: number, bytes: number];

/** In an index node. The filter is over a leaf's ids, and `''` for another index node. */
export type Child = readonly [lastId: string, place: Place, filter: string];

/** Changes in order, as a tree whose leaves are at height 0. Its blocks have the keys `ID-0`, `ID-1` and so on. */
export interface Run {
  /** `ATTEMPT-RANDOM`. It never joins a head that has gone past that attempt. */
  readonly id: string;
  readonly root: Place;
  readonly height: number;
  /** Of its leaves, before compression. */
  readonly bytes: number;
  readonly rows: number;
  /** Of its rows, those that are `null`, and those that are counted. */
  readonly removed: number;
  readonly counted: number;
  /** Its last id, if that is short. */
  readonly last?: string;
}

export interface Table {
  /** Oldest first. */
  readonly runs: readonly Run[];
  /** The newest changes, while they are too few for a run. */
  readonly recent: readonly Change[];
  /** Rows below this id are gone. */
  readonly floor?: string;
}

export interface KvHead extends Head {
  /** Raised by every change, so that older data is recognised. */
  readonly revision: number;
  readonly names: readonly Declared[];
  /** By sink. */
  readonly marks: readonly (readonly [sink: string, mark: string])[];
  readonly tables: Readonly<Record<string, Table>>;
  readonly deadLetters: number;
  readonly letterIdMax: number;
  readonly rewinds: readonly Rewind[];
}

export const NO_ROWS: Table = { runs: [], recent: [] };

export const tableOf = ({ tables }: Pick<KvHead, 'tables'>, name: string): Table => tables[name] ?? NO_ROWS;

/** For each txid that waits for a sink, the bytes of its parts. */
export const backlogTable = (sink: string): string => `backlog:${escaped(sink)}`;

/** Those for which something waits. An outbox outlives its sink's name. */
export const sinksOf = ({ tables }: KvHead): string[] =>
  Object.keys(tables).flatMap((name) =>
    name.startsWith(OUTBOX) ? [unescaped(name.slice(OUTBOX.length))] : [],
  );

export const runsOf = (head: Pick<KvHead, 'tables'> | undefined): Run[] =>
  Object.values(head?.tables ?? {}).flatMap(({ runs }) => runs);

export const bytesOf = (runs: readonly { readonly bytes: number }[]): number =>
  total(runs, ({ bytes }) => bytes);

/** About what they take as JSON. */
export const lengthOfChange = ([id, text]: Change): number => id.length + (text?.length ?? 0) + 8;

export const blockKey = (run: string, block: number): string => `${run}-${block}`;

/** `undefined` for a key that Leister did not make. */
export function parseBlockKey(key: string): { run: string; attempt: number } | undefined {
  const [, run, attempt] = /^((\d+)-[\da-f]+)-\d+$/.exec(key) ?? [];
  return run === undefined ? undefined : { run, attempt: Number(attempt) };
}

export const keysAt = (run: string, [first, count]: Place): string[] =>
  Array.from({ length: count }, (_, i) => blockKey(run, first + i));

/** The root is written last. */
export const keysOf = ({ id, root }: Run): string[] => keysAt(id, [0, root[0] + root[1], 0]);
