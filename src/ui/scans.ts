// The reads whose cost grows with the state. They run on the scanner's thread.
import type { Counts, StoreReader } from '../contracts/store.ts';
import { isState } from '../contracts/stored.ts';
import { rowsOf } from '../inspect/stored.ts';
import { readTroubles, type Troubles } from '../inspect/troubles.ts';
import { holderNameOf, openWindowsOf } from '../inspect/windows.ts';
import { openReader } from '../stores/open-store.ts';
import { pageOfEntries, type EntryQuery } from './browse.ts';
import { LetterPages, type LetterQuery } from './letter-pages.ts';

export interface Census extends Omit<Counts, 'undelivered'>, Troubles {
  readonly timeMs: number;
  readonly tookMs: number;
  readonly states: ReadonlyMap<string, { readonly openWindows: number | null; readonly waitingRows: number }>;
}

export type Scan =
  | { readonly kind: 'census' }
  | { readonly kind: 'entries'; readonly name: string; readonly query: EntryQuery }
  | { readonly kind: 'letters'; readonly query: LetterQuery }
  | { readonly kind: 'letter'; readonly id: number };

/** A server that is away is reported at once and not waited for, since the next request tries again. */
export function connect(state: string): Promise<StoreReader> {
  return openReader(state, { limitMs: 0 });
}

/** Runs scans on one store. States change only with a commit, so they are not counted again before the next. */
export function scansOf(reader: StoreReader): (scan: Scan) => Promise<unknown> {
  let counted: { version: string; states: Census['states'] } | undefined;
  const letters = new LetterPages(reader);
  return async (scan) => {
    if (scan.kind === 'entries')
      return pageOfEntries((options) => rowsOf(reader, scan.name, options), scan.query);
    if (scan.kind === 'letters') return letters.page(scan.query);
    if (scan.kind === 'letter') return letters.one(scan.id);
    const startMs = performance.now();
    const { lineage, attempt, txid } = await reader.head();
    const version = `${lineage} ${attempt} ${txid}`;
    if (counted?.version !== version) counted = { version, states: await countStates(reader) };
    const counts = await reader.counts();
    const timeMs = Date.now();
    const troubles = await readTroubles(reader, counts, timeMs);
    return { ...counts, ...troubles, states: counted.states, timeMs, tookMs: performance.now() - startMs };
  };
}

async function countStates(reader: StoreReader): Promise<Census['states']> {
  const states = new Map<string, { openWindows: number | null; waitingRows: number }>();
  const { progress } = await reader.head();
  for (const state of (await reader.catalog()).filter(isState)) {
    states.set(state.name, {
      openWindows: await openWindowsOf(reader, state, progress),
      waitingRows: await reader.waitingRows(holderNameOf(state, progress)),
    });
  }
  return states;
}
