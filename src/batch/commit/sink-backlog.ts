import PQueue from 'p-queue';
import { counted } from '../../base/words.ts';
import { ALL_TXIDS, backlogBytes, parseNote, sinkNoteKey, type SinkNote } from '../../contracts/notes.ts';
import type { Head } from '../../contracts/store.ts';
import type { BatchEnv } from '../protocol.ts';

/** How much waits in one sink's outbox, and what the log and the store's note say of that. */
export class SinkBacklog {
  readonly #env: BatchEnv;
  readonly #name: string;
  /** A count must not cross the removal of a txid, or it could not be known whether it has that txid. */
  readonly #turns = new PQueue({ concurrency: 1 });
  /** As far as it has been counted. */
  #size = { bytes: 0, firstTxid: 0, lastTxid: 0 };
  #lineage: string | undefined;
  #note: SinkNote | undefined;
  #behind: Pick<SinkNote, 'sinceMs' | 'cause'> | undefined;
  #told: 'behind' | 'full' | undefined;
  /** An earlier run has left it behind. */
  #wasBehind = false;
  #unopenedTxid: number | undefined;

  constructor(env: BatchEnv, name: string) {
    this.#env = env;
    this.#name = name;
  }

  /** As of the last `count`. */
  get isFull(): boolean {
    return this.#size.bytes > this.#env.settings.backlogBytes;
  }

  /** Until the sink has been opened: the state's txid before any was committed without it. */
  get unopenedTxid(): number | undefined {
    return this.#unopenedTxid;
  }

  /** Takes up what an earlier run has noted. Only the first call counts. */
  async resume({ lineage, txid }: Head): Promise<void> {
    if (this.#lineage !== undefined) return;
    const { store } = this.#env;
    const note = parseNote<SinkNote>((await store.notes()).get(sinkNoteKey(this.#name)));
    const waiting = note?.lineage === lineage ? await store.backlog(this.#name) : undefined;
    if (waiting) this.#behind = { sinceMs: note!.sinceMs, cause: note!.cause };
    this.#unopenedTxid =
      waiting && note!.unopened?.firstTxid === waiting.firstTxid ? note!.unopened.txid : txid;
    this.#wasBehind = waiting !== undefined;
    this.#note = note;
    this.#lineage = lineage;
  }

  /** Comes before the sink is given anything. */
  opened(): Promise<void> {
    return this.#turns.add(async () => {
      this.#unopenedTxid = undefined;
      if (this.#note?.unopened) await this.#store({ ...this.#note, unopened: undefined });
    });
  }

  fellBehind(cause: string): void {
    this.#behind = { sinceMs: this.#behind?.sinceMs ?? this.#env.clock.now(), cause };
  }

  /** Adds what was committed since the last count. `isLasting` says that the trouble is worth naming. */
  count(isLasting: boolean): Promise<void> {
    return this.#turns.add(async () => {
      const { bytes, firstTxid, lastTxid } = this.#size;
      const more = await this.#env.store.backlog(this.#name, { ...ALL_TXIDS, from: lastTxid + 1 });
      if (more) {
        this.#size = {
          bytes: bytes + backlogBytes(more),
          firstTxid: firstTxid || more.firstTxid,
          lastTxid: more.lastTxid,
        };
      }
      if (this.#size.bytes === 0 || !this.#behind) return;
      if (isLasting) this.#tell(this.#behind.cause);
      if (isLasting || this.#unopenedTxid !== undefined) await this.#keepNote(this.#behind);
    });
  }

  /** `remove` takes the txid out of the outbox. */
  take(txid: number, remove: () => Promise<void>): Promise<void> {
    return this.#turns.add(async () => {
      const { store } = this.#env;
      const { bytes, lastTxid } = this.#size;
      const taken = txid <= lastTxid ? await store.backlog(this.#name, { from: txid, to: txid }) : undefined;
      await remove();
      if (taken) this.#size = { bytes: bytes - backlogBytes(taken), firstTxid: txid + 1, lastTxid };
    });
  }

  /** The outbox was found empty, after the sink had taken `txid`. */
  emptied(txid: number): Promise<void> {
    return this.#turns.add(async () => {
      if (this.#told || this.#wasBehind)
        this.#say(`The sink "${this.#name}" has caught up, at txid ${txid}.`);
      this.#size = { bytes: 0, firstTxid: 0, lastTxid: 0 };
      this.#behind = this.#told = undefined;
      this.#wasBehind = false;
      if (this.#note) await this.#store(undefined);
    });
  }

  /** Each message has a txid, so that none is dropped as a repeat of an earlier outage's. */
  #tell(cause: string): void {
    const { firstTxid, lastTxid } = this.#size;
    const limit = `${counted(this.#env.settings.backlogBytes, 'byte')} (leister.sink.backlog.bytes)`;
    if (!this.#told) {
      this.#told = 'behind';
      this.#say(
        `WARNING: The sink "${this.#name}" is behind. Its rows from txid ${firstTxid} on wait in the state, and ` +
          `the run goes on until they pass ${limit}. ${cause}`,
      );
    }
    if (this.#told === 'full' || !this.isFull) return;
    this.#told = 'full';
    this.#say(
      `WARNING: The sink "${this.#name}" holds the run back at txid ${lastTxid}: its backlog has passed ${limit}. ` +
        'Nothing more is read until it takes rows, or that limit is raised.',
    );
  }

  #say(message: string): void {
    this.#env.notify({ kind: 'notice', message });
  }

  async #keepNote(behind: Pick<SinkNote, 'sinceMs' | 'cause'>): Promise<void> {
    if (this.#lineage === undefined) return;
    const txid = this.#unopenedTxid;
    const note: SinkNote = {
      lineage: this.#lineage,
      ...behind,
      bytesMax: this.#env.settings.backlogBytes,
      unopened: txid === undefined ? undefined : { txid, firstTxid: this.#size.firstTxid },
    };
    if (JSON.stringify(note) === JSON.stringify(this.#note)) return;
    // It may be stored though the call throws. A store that takes no note must not stop the run.
    this.#note = note;
    await this.#store(note).catch(() => {});
  }

  async #store(note: SinkNote | undefined): Promise<void> {
    await this.#env.store.setNote(sinkNoteKey(this.#name), note && JSON.stringify(note));
    this.#note = note;
  }
}
