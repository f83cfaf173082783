// A state as it will be once some names have changed, so that a deploy is judged before anything is written.
import type { ProgramRecord, Renamed } from '../../contracts/program.ts';
import type { Head, Progress, StoreReader } from '../../contracts/store.ts';
import { isBeingRebuilt } from '../../contracts/stored.ts';

export type Rename = readonly [from: string, to: string];

export const nameAfter = (pairs: readonly Rename[], name: string): string =>
  pairs.reduce((now, [from, to]) => (now === from ? to : now), name);

/** `undefined` for a name that has been given up. */
export function nameBefore(pairs: readonly Rename[], name: string): string | undefined {
  const before = pairs.reduceRight((later, [from, to]) => (later === to ? from : later), name);
  return nameAfter(pairs, before) === name ? before : undefined;
}

/** No name is empty, so a store has nothing under this one. */
const NO_NAME = '';

export function renamedView(
  store: StoreReader,
  pairs: readonly Rename[],
  renamed: readonly Renamed[],
): StoreReader {
  const after = (name: string): string => nameAfter(pairs, name);
  const before = (name: string): string => nameBefore(pairs, name) ?? NO_NAME;
  return {
    async head() {
      const head = await store.head();
      return {
        ...head,
        progress: { ...renamedProgress(head, pairs), ...(renamed.length > 0 && { renamed }) },
      };
    },
    catalog: async () =>
      (await store.catalog()).flatMap((entry) =>
        isBeingRebuilt(entry) ? [] : { ...entry, name: after(entry.name) },
      ),
    async counts() {
      const counts = await store.counts();
      return { ...counts, undelivered: counts.undelivered.map((one) => ({ ...one, sink: after(one.sink) })) };
    },
    partitions: async (afterTxid) =>
      (await store.partitions(afterTxid)).map((record) => ({ ...record, source: after(record.source) })),
    query: (name, options) => store.query(before(name), options),
    openWindows: (name) => store.openWindows(before(name)),
    waitingRows: (name) => store.waitingRows(before(name)),
    readTimers: (name, clock, page) => store.readTimers(before(name), clock, page),
    lastTimer: (name, clock) => store.lastTimer(before(name), clock),
    sinkMark: (name) => store.sinkMark(before(name)),
    backlog: (name, txids) => store.backlog(before(name), txids),
    notes: () => store.notes(),
    letters: (page) => store.letters(page),
    checkpoints: (limit) => store.checkpoints(limit),
    savepoint: (path) => store.savepoint(path),
    close: () => store.close(),
  };
}

function renamedProgress({ progress, txid }: Head, pairs: readonly Rename[]): Progress {
  if (pairs.length === 0) return progress;
  const after = (name: string): string => nameAfter(pairs, name);
  const keyed = <T extends readonly [string, ...unknown[]]>(all: readonly T[]): T[] =>
    all.map((one) => one.with(0, after(one[0])) as unknown as T);
  const {
    watermarks,
    drain,
    expiredTo,
    advanced,
    program,
    conversions,
    refills,
    forgotten,
    keyTypes,
    rebuilt,
  } = progress;
  return {
    ...progress,
    watermarks: keyed(watermarks),
    drain: drain && { ...drain, name: after(drain.name), left: drain.left?.map(after) },
    expiredTo: expiredTo && keyed(expiredTo),
    advanced: advanced && keyed(advanced),
    program: program && renamedProgram(program, pairs, txid),
    conversions: conversions?.map((one) => ({ ...one, name: after(one.name) })),
    refills: refills?.map(after),
    forgotten: forgotten?.map(after),
    keyTypes: keyTypes && keyed(keyTypes),
    // A flag that is left on may have either name.
    rebuilt: rebuilt && [...rebuilt, ...keyed(rebuilt.filter(([name]) => after(name) !== name))],
  };
}

function renamedProgram(
  { sources, states, links }: ProgramRecord,
  pairs: readonly Rename[],
  txid: number,
): ProgramRecord {
  const after = (name: string): string => nameAfter(pairs, name);
  const isReplaced = (name: string): boolean => after(name) === name && nameBefore(pairs, name) !== name;
  const present = sources.filter(({ name }) => !isReplaced(name));
  return {
    sources: [
      ...present.map((source) => ({
        ...source,
        name: after(source.name),
        clocks: source.clocks.map((clock) => ({ ...clock, feeds: clock.feeds.map(after) })),
      })),
      // Rows keep their order ids, so a later source of the old name needs others.
      ...present.flatMap(({ name }) =>
        nameBefore(pairs, name) === undefined ? { name, clocks: [], resetAt: txid } : [],
      ),
    ],
    states: states.map((state) => ({
      ...state,
      name: after(state.name),
      feeds: state.feeds.map(after),
      sides: state.sides?.map((side) => ({ ...side, names: side.names.map(after) })),
      partOf: state.partOf && after(state.partOf),
      inputs: state.inputs?.map((input) => ({ ...input, table: after(input.table) })),
      consumers: state.consumers?.map(after),
      formerConsumers: state.formerConsumers?.map(after),
    })),
    links: links.map(([from, to]) => [after(from), after(to)]),
  };
}
