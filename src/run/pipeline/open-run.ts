// A note that a run leaves in its state and takes back at a clean end, so that the next can tell that it crashed.
import { RUN_NOTE_KEY } from '../../contracts/notes.ts';
import type { Head, Store } from '../../contracts/store.ts';
import { within } from '../../io/within.ts';

const WAIT_MS = 2000;

interface OpenRun {
  /** The run before was killed, failed, or was taken over. */
  readonly followsCrash: boolean;
  close(): Promise<void>;
}

/** Only the dashboard goes by the note, so a store that fails here stops nothing. */
export async function openRun(store: Store, { lineage }: Head): Promise<OpenRun> {
  const tried = <T>(call: () => Promise<T>): Promise<T | undefined> =>
    within(WAIT_MS, Promise.resolve().then(call)).catch(() => undefined);
  // A savepoint may hold the note of a live run, and its restore has another lineage.
  const followsCrash = (await tried(() => store.notes()))?.get(RUN_NOTE_KEY) === lineage;
  if (!followsCrash) await tried(() => store.setNote(RUN_NOTE_KEY, lineage));
  return { followsCrash, close: () => tried(() => store.setNote(RUN_NOTE_KEY, undefined)) };
}
