import type { Slicer } from '../../base/slicer.ts';
import type {
  Alteration,
  Commit,
  DeliveryPage,
  Fence,
  Handle,
  Head,
  LetterFilter,
  NameChanges,
  OutboxEntry,
  RangeRequest,
  SinkChange,
  Store,
  Stored,
  WriteSet,
} from '../../contracts/store.ts';
import {
  checkpointOf,
  endsAttempt,
  headOf,
  HISTORY_TXIDS,
  keepsRetry,
  lastOf,
  progressAfter,
  retryRoots,
  summaryOf,
  type Summary,
} from '../rules.ts';
import { declare, declaredOf, dropName, rename, setMark, treeOf } from './catalog.ts';
import { readHead, updateHead } from './head.ts';
import { writeNote } from './notes.ts';
import { Outbox } from './outbox.ts';
import { PieceFolder, type Piece, type Records } from './pieces.ts';
import { SqliteReader, type OpenFile } from './reader.ts';
import { entriesInSlices, rangesInSlices } from './sliced-reads.ts';
import { CHECKPOINTS, LETTERS, NAMES, PARTITIONS } from './tables.ts';
import { changesOf, streamOf, type Changes } from './tree/changes.ts';
import { readEntries, readRanges } from './tree/reads.ts';
import { Upkeep, type Limits } from './upkeep.ts';
import { connectForWriting, type WritingOptions } from './writing.ts';

/** SQLite has one writer, so a handle is the write set itself, or names the file that holds it. */
type Staged = (Records & { readonly changes: readonly Changes[] }) | (Piece & Summary);

const isPiece = (handle: Staged): handle is Piece & Summary => 'file' in handle;

/** How long closing goes on with the upkeep. The next run does what is left. */
const CLOSE_MS = 1000;

/** Creates or migrates the file as needed. The caller holds the lock against a second run. */
export function openSqliteStore(
  path: string,
  options: WritingOptions & { limits?: Limits; slicer?: Slicer | undefined } = {},
): SqliteStore {
  return new SqliteStore(connectForWriting(path, options), options.limits, options.slicer);
}

export class SqliteStore extends SqliteReader implements Store {
  readonly #upkeep: Upkeep;
  readonly #outbox: Outbox;
  /** A state in memory has none. */
  readonly #pieces: PieceFolder | undefined;
  /** Only a connection that has run the pipeline looks after the file. */
  #hasRun = false;

  constructor(open: OpenFile, limits?: Limits, slicer?: Slicer) {
    super(open, slicer);
    this.#upkeep = new Upkeep(open.file, limits, slicer);
    this.#outbox = new Outbox(open.file);
    if (!open.file.db.memory) this.#pieces = new PieceFolder(open.file.path);
  }

  alter(change: Alteration): Promise<boolean> {
    const { file } = this;
    return file.write(() => {
      const head = readHead(file);
      const progress = progressAfter(change, head);
      if (!progress) return false;
      this.#changeNames(change);
      updateHead(file, { pipeline: change.pipeline, owner: '', attempt: head.attempt + 1, progress });
      return true;
    });
  }

  #changeNames(change: NameChanges): void {
    const { file } = this;
    for (const [from, to] of change.rename ?? []) rename(file, from, to);
    let rewound = false;
    for (const name of change.reset) {
      dropName(file, name);
      if (PARTITIONS.remove(file, 'source = ?', name) > 0) rewound = true;
    }
    if (rewound) this.#endRetries(change);
    for (const entry of change.declare) declare(file, entry);
  }

  #endRetries(change: NameChanges): void {
    const { file } = this;
    const roots = retryRoots(change, NAMES.all(file).map(declaredOf));
    const next = 'WHERE id > ? AND retry IS NOT NULL ORDER BY id LIMIT 1';
    for (let letter; ([letter] = LETTERS.select(file, next, letter?.id ?? 0)) && letter;) {
      if (!keepsRetry(letter.operator, roots))
        LETTERS.replace(file, { ...letter, retry: null }, 'id = ?', letter.id);
    }
  }

  async recover(owner: string, claim: boolean): Promise<Head | undefined> {
    const { file } = this;
    const head = file.writeNow(() => {
      const { owner: last, attempt } = readHead(file);
      if (!claim && last !== owner) return undefined;
      updateHead(file, { owner, attempt: attempt + 1 });
      return headOf(readHead(file));
    });
    if (!head) return undefined;
    this.#pieces?.empty();
    this.#ran(true);
    return head;
  }

  isEmpty(name: string): Promise<boolean> {
    return this.read((file) => !treeOf(file, name, 'entries').scan().next());
  }

  readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax: number = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    const read = (...part: [readonly string[], readonly string[], number]) =>
      this.read((file) => readEntries(treeOf(file, name, 'entries'), ...part));
    return this.slicer
      ? entriesInSlices(this.slicer, read, [keys, subkeys, bytesMax])
      : read(keys, subkeys, bytesMax);
  }

  readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax: number = Infinity,
  ): Promise<[string, Stored][][] | undefined> {
    const read = (...part: [readonly RangeRequest[], number]) =>
      this.read((file) => readRanges(treeOf(file, name, 'entries'), ...part));
    return this.slicer ? rangesInSlices(this.slicer, read, [ranges, bytesMax]) : read(ranges, bytesMax);
  }

  async stage(
    _fence: Fence,
    { entries = [], timers = [], ...rest }: WriteSet,
    kind?: 'piece',
  ): Promise<Handle> {
    if (kind === 'piece' && this.#pieces)
      return { ...this.#pieces.write(changesOf(entries, timers), rest), ...summaryOf(rest) } satisfies Staged;
    return { ...rest, changes: changesOf(entries, timers) } satisfies Staged;
  }

  buffersOf(handle: Handle): ArrayBuffer[] {
    const staged = handle as Staged;
    if (isPiece(staged)) return [];
    const all = [
      ...staged.changes.flatMap(({ lines, packs }) => [lines, ...packs.map(({ body }) => body)]),
      ...(staged.outbox ?? []).flatMap(({ rows }) => (typeof rows === 'string' ? [] : [rows])),
    ];
    // A small Buffer lies in a pool with others.
    return all.flatMap(({ buffer, length }) => (length >= Buffer.poolSize ? (buffer as ArrayBuffer) : []));
  }

  async commit(commit: Commit): Promise<'committed' | 'fenced'> {
    const { file, slicer } = this;
    const { owner, attempt, txid, rows, progress, more, due } = commit;
    const handles = commit.handles as readonly Staged[];
    const changes = handles.flatMap((handle) =>
      isPiece(handle) ? this.#pieces!.changesOf(handle) : handle.changes.map(streamOf),
    );
    const summaries = handles.map((handle) => (isPiece(handle) ? handle : summaryOf(handle)));
    const isFenced = (head: Head = readHead(file)): boolean =>
      head.owner !== owner || head.attempt !== attempt || head.txid !== txid - 1;
    if (file.readNow(isFenced)) return 'fenced';
    if (!commit.alters) {
      // The thread is let go only between transactions, so no reader on this connection sees half of one.
      for (const steps = this.#upkeep.makeRoomFor(changes, more || due); !steps.next().done;)
        if (slicer) await slicer.next();
    }
    if (slicer) await slicer.bulk();
    const result = file.writeNow(() => {
      if (isFenced()) return 'fenced';
      const head = readHead(file);
      if (commit.alters) this.#changeNames(commit.alters);
      if (endsAttempt(commit)) updateHead(file, { attempt: attempt + 1 });
      this.#upkeep.write(changes);
      for (const handle of handles)
        this.#apply(
          isPiece(handle) ? this.#pieces!.recordsOf(handle) : handle,
          txid,
          head.lineage,
          !isPiece(handle),
        );
      updateHead(file, { txid, rows: head.rows + rows, progress, last: lastOf(commit) });
      CHECKPOINTS.insert(file, checkpointOf(commit, summaries));
      if (txid > HISTORY_TXIDS) CHECKPOINTS.remove(file, 'txid <= ?', txid - HISTORY_TXIDS);
      return 'committed';
    });
    if (result === 'fenced') return result;
    this.#pieces?.remove(handles.filter(isPiece));
    this.#ran(more || due);
    return result;
  }

  #ran(isBacklog: boolean): void {
    this.#hasRun = true;
    this.#upkeep.committed(isBacklog);
  }

  #apply(
    { partitions = [], outbox = [], letters = [], removedLetters = [] }: Records,
    txid: number,
    lineage: string,
    isInMemory: boolean,
  ): void {
    const { file } = this;
    for (const record of partitions) {
      const id = [record.source, JSON.stringify(record.partition)];
      PARTITIONS.replace(file, { ...record, txid }, 'source = ? AND partition = ?', id);
    }
    this.#outbox.add(outbox, txid, lineage, isInMemory);
    for (const id of removedLetters) LETTERS.remove(file, 'id = ?', id);
    let { letterIdMax } = readHead(file);
    for (const letter of letters) LETTERS.insert(file, { ...letter, id: ++letterIdMax, txid });
    updateHead(file, { letterIdMax });
  }

  nextDelivery(sink: string, page: DeliveryPage = { bytesMax: Infinity }): Promise<OutboxEntry | undefined> {
    return this.read(() => this.#outbox.next(sink, page));
  }

  updateSink(owner: string, sink: string, { delivered, mark }: SinkChange): Promise<boolean> {
    const { file } = this;
    return file.write(() => {
      if (readHead(file).owner !== owner) return false;
      // If another task has delivered this txid already, its mark may be a later one.
      const repeated = delivered !== undefined && !this.#outbox.remove(sink, delivered);
      if (mark !== undefined && !repeated) setMark(file, sink, mark);
      return true;
    });
  }

  setNote(key: string, text: string | undefined): Promise<void> {
    return this.file.write(() => writeNote(this.file, key, text));
  }

  purgeLetters({ reason, upToId, ids }: LetterFilter): Promise<number> {
    if ((reason ?? upToId ?? ids) === undefined) return this.file.write(() => LETTERS.clear(this.file));
    const among = ids ? ' AND id IN (SELECT value FROM json_each(?))' : '';
    const where = `reason = coalesce(?, reason) AND id <= coalesce(?, id)${among}`;
    const parameters = [reason ?? null, upToId ?? null, ...(ids ? [JSON.stringify(ids)] : [])];
    return this.file.write(() => LETTERS.remove(this.file, where, ...parameters));
  }

  /** Whether its files, or its locks on them, have been taken from it. */
  get isLost(): boolean {
    return this.file.watch?.failure !== undefined;
  }

  /** Folds every run into the base and gives free space back, unless `signal` aborts first. */
  settle(signal: AbortSignal): Promise<void> {
    return this.#upkeep.finish(() => signal.aborted);
  }

  override async close(): Promise<void> {
    const untilMs = performance.now() + CLOSE_MS;
    this.#upkeep.stop();
    // All is committed, so a failure here loses nothing, and must not hide why the run ended.
    if (this.#hasRun) await this.#upkeep.finish(() => performance.now() > untilMs).catch(() => {});
    // The folder of a state that was lost may be another run's by now.
    if (this.#hasRun && !this.isLost) this.#pieces?.discard();
    this.#hasRun = false;
    return super.close();
  }
}
