// The sinks that are behind and the calls that hang, as a reader of the store can know them.
import {
  backlogBytes,
  CALL_NOTE_PREFIX,
  parseNote,
  sinkNoteKey,
  type CallNote,
  type SinkNote,
} from '../contracts/notes.ts';
import type { Counts, StoreReader } from '../contracts/store.ts';
import { HISTORY_TXIDS } from '../stores/rules.ts';

export interface Undelivered {
  readonly sink: string;
  readonly txids: number;
  readonly bytes: number;
  /** Of its oldest txid. For one that has left the history, the time since the sink fell behind. */
  readonly ageMs: number | null;
  /** These two are known once a run has named the sink as behind. */
  readonly cause: string | null;
  readonly bytesMax: number | null;
}

export interface HungCall extends Pick<CallNote, 'component' | 'call'> {
  readonly ageMs: number;
}

export interface Troubles {
  readonly undelivered: readonly Undelivered[];
  readonly hungCalls: readonly HungCall[];
}

export async function readTroubles(reader: StoreReader, counts: Counts, nowMs: number): Promise<Troubles> {
  const notes = await reader.notes();
  const ageOf = (timeMs: number): number => Math.max(0, Math.round(nowMs - timeMs));
  const undelivered: Undelivered[] = [];
  for (const { sink } of counts.undelivered) {
    const backlog = await reader.backlog(sink);
    if (!backlog) continue;
    const { lineage, txid } = await reader.head();
    const stored = parseNote<SinkNote>(notes.get(sinkNoteKey(sink)));
    const note = stored?.lineage === lineage ? stored : undefined;
    // Twice as many as are needed, since commits go on.
    const history = await reader.checkpoints(
      Math.min(HISTORY_TXIDS, 2 * Math.max(1, txid - backlog.firstTxid + 1)),
    );
    const first = history.find((checkpoint) => checkpoint.txid === backlog.firstTxid);
    const sinceMs = first?.timeMs ?? note?.sinceMs ?? history.at(-1)?.timeMs;
    undelivered.push({
      sink,
      txids: backlog.txids,
      bytes: backlogBytes(backlog),
      ageMs: sinceMs === undefined ? null : ageOf(sinceMs),
      cause: note?.cause ?? null,
      bytesMax: note?.bytesMax ?? null,
    });
  }
  const hungCalls = [...notes].flatMap(([key, text]): HungCall[] => {
    const note = key.startsWith(CALL_NOTE_PREFIX) ? parseNote<CallNote>(text) : undefined;
    if (!note || !(note.expiresMs > nowMs)) return [];
    return [{ component: note.component, call: note.call, ageMs: ageOf(note.sinceMs) }];
  });
  return { undelivered, hungCalls: hungCalls.sort((a, b) => b.ageMs - a.ageMs) };
}
