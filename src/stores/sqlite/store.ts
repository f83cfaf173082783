import { randomUUID } from 'node:crypto';
import { assert } from '../../base/errors.ts';
import type {
  Alteration,
  Checkpoint,
  Commit,
  Declared,
  Fence,
  Handle,
  Head,
  LetterFilter,
  OutboxEntry,
  RangeRequest,
  SinkChange,
  Store,
  Stored,
  WriteSet,
} from '../../contracts/store.ts';
import { lengthOf } from '../read-limits.ts';
import { checkpointOf, HISTORY_TXIDS, keepsRetry, lastOf, progressAfter, retryRoots } from '../rules.ts';
import { deliveryOf, type OutboxRow } from '../sql-rows.ts';
import { readBulk, toBulk, writeBulk, type Bulk } from './bulk.ts';
import { connectForWriting } from './connection.ts';
import { SqliteReader } from './reader.ts';

/** SQLite has one writer, so a handle is the write set itself. */
type Staged = Omit<WriteSet, 'entries' | 'timers'> & { readonly bulk: Bulk };

/** Creates or migrates the file as needed. The caller holds the lock against a second run. */
export function openSqliteStore(path: string, options: { lineage?: string } = {}): Store {
  return new SqliteStore(connectForWriting(path, options.lineage ?? randomUUID()));
}

class SqliteStore extends SqliteReader implements Store {
  alter(change: Alteration): Promise<boolean> {
    const { file } = this;
    return file.write(() => {
      const progress = progressAfter(change, this.readHead());
      if (!progress) return false;
      let rewound = false;
      for (const name of change.reset) {
        for (const table of ['entries', 'timers']) {
          file.sql(`DELETE FROM ${table} WHERE name_id = (SELECT id FROM names WHERE name = ?)`).run(name);
        }
        if (file.sql('DELETE FROM partitions WHERE source = ?').run(name).changes > 0) rewound = true;
        file.sql('DELETE FROM names WHERE name = ?').run(name);
      }
      if (rewound) this.#endRetries(change);
      for (const { name, kind, detail, fields } of change.declare) {
        const row = [kind, detail, fields ? JSON.stringify(fields) : null, name];
        if (file.sql('UPDATE names SET kind = ?, detail = ?, fields = ? WHERE name = ?').run(row).changes > 0)
          continue;
        file.sql('INSERT INTO names (kind, detail, fields, name) VALUES (?, ?, ?, ?)').run(row);
      }
      file
        .sql(`UPDATE head SET pipeline = ?, owner = '', attempt = attempt + 1, progress = ?`)
        .run(change.pipeline, JSON.stringify(progress));
      return true;
    });
  }

  /** There may be millions of letters, but only as many operators as the programs had steps. */
  #endRetries(change: Alteration): void {
    const { file } = this;
    const roots = retryRoots(change, file.sql<Declared>('SELECT name, kind FROM names').all());
    const operators = file.sql<string>('SELECT DISTINCT operator FROM dead_letters').pluck().all();
    file
      .sql('UPDATE dead_letters SET retry = NULL WHERE operator IN (SELECT value FROM json_each(?))')
      .run(JSON.stringify(operators.filter((operator) => !keepsRetry(operator, roots))));
  }

  recover(owner: string, claim: boolean): Promise<Head | undefined> {
    return this.file.write(() => {
      if (!claim && this.#readFence().owner !== owner) return undefined;
      this.file.sql('UPDATE head SET owner = ?, attempt = attempt + 1').run(owner);
      return this.readHead();
    });
  }

  isEmpty(name: string): Promise<boolean> {
    return this.file.attempt(
      () => !this.file.sql('SELECT 1 FROM entries WHERE name_id = ? LIMIT 1').get(this.#idOf(name)),
    );
  }

  readEntries(
    name: string,
    keys: readonly string[],
    subkeys: readonly string[],
    bytesMax = Infinity,
  ): Promise<(Stored | null)[] | undefined> {
    return this.file.attempt(() => readBulk(this.file, this.#idOf(name), keys, subkeys, bytesMax));
  }

  readRanges(
    name: string,
    ranges: readonly RangeRequest[],
    bytesMax = Infinity,
  ): Promise<[string, Stored][][] | undefined> {
    return this.file.read(() => {
      const id = this.#idOf(name);
      const statement = this.file
        .sql<[string, Stored]>(
          `SELECT subkey, value FROM entries WHERE name_id = ? AND key = ? AND subkey >= ? AND subkey < ?
           ORDER BY subkey LIMIT +?`,
        )
        .raw();
      const found = ranges.map((): [string, Stored][] => []);
      for (const [i, { key, from, to, limit }] of ranges.entries()) {
        for (const entry of statement.iterate(id, key, from, to, limit === Infinity ? -1 : limit)) {
          if ((bytesMax -= lengthOf(entry[1])) < 0) return undefined;
          found[i]!.push(entry);
        }
      }
      return found;
    });
  }

  async stage(_fence: Fence, { entries = [], timers = [], ...rest }: WriteSet): Promise<Handle> {
    return { ...rest, bulk: toBulk(entries, timers) } satisfies Staged;
  }

  commit(commit: Commit): Promise<'committed' | 'fenced'> {
    const { file } = this;
    const { owner, attempt, txid, rows, progress } = commit;
    const handles = commit.handles as readonly Staged[];
    return file.write(() => {
      const head = this.#readFence();
      if (head.owner !== owner || head.attempt !== attempt || head.txid !== txid - 1) return 'fenced';
      const bulks = handles.map(({ bulk }) => bulk);
      writeBulk(file, bulks, (name) => this.#idOf(name));
      for (const handle of handles) this.#apply(handle, txid, head.lineage);
      file
        .sql('UPDATE head SET txid = ?, rows = rows + ?, progress = ?, last = ?')
        .run(txid, rows, JSON.stringify(progress), JSON.stringify(lastOf(commit)));
      this.#addToHistory(checkpointOf(commit, handles));
      return 'committed';
    });
  }

  #apply(
    { partitions = [], outbox = [], letters = [], removedLetters = [] }: Staged,
    txid: number,
    lineage: string,
  ): void {
    const { file } = this;
    for (const { source, partition, label, position, rows, activeMs, times } of partitions) {
      // As JSON, because SQLite would change a lone surrogate in an id.
      file
        .sql('INSERT OR REPLACE INTO partitions VALUES (?, ?, ?, ?, ?, ?, ?, ?)')
        .run(source, JSON.stringify(partition), label, position, rows, activeMs, JSON.stringify(times), txid);
    }
    for (const { sink, rows } of outbox) {
      file.sql('INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)').run(sink, txid, lineage, rows);
    }
    for (const id of removedLetters) file.sql('DELETE FROM dead_letters WHERE id = ?').run(id);
    for (const { reason, origin, cause, operator, row, retry } of letters) {
      file
        .sql('INSERT INTO dead_letters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)')
        .run(txid, reason, origin, cause, operator, row, retry);
    }
  }

  #addToHistory({ txid, timeMs, rows, deadLetters, watermark, positions }: Checkpoint): void {
    this.file
      .sql('INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)')
      .run(txid, timeMs, rows, deadLetters, watermark, JSON.stringify(positions));
    this.file.sql('DELETE FROM checkpoints WHERE txid <= ?').run(txid - HISTORY_TXIDS);
  }

  nextDelivery(sink: string): Promise<OutboxEntry | undefined> {
    const text = `SELECT txid, lineage, rows FROM outbox
      WHERE sink = @sink AND txid = (SELECT min(txid) FROM outbox WHERE sink = @sink) ORDER BY id`;
    return this.file.attempt(() => deliveryOf(this.file.sql<OutboxRow>(text).all({ sink })));
  }

  sinkMark(sink: string): Promise<string | undefined> {
    return this.file.attempt(
      () =>
        this.file.sql<{ mark: string | null }>('SELECT mark FROM names WHERE name = ?').get(sink)?.mark ??
        undefined,
    );
  }

  updateSink(owner: string, sink: string, { delivered, mark }: SinkChange): Promise<boolean> {
    const { file } = this;
    return file.write(() => {
      if (this.#readFence().owner !== owner) return false;
      // If another task has delivered this txid already, its mark may be a later one.
      const repeated =
        delivered !== undefined &&
        file.sql('DELETE FROM outbox WHERE sink = ? AND txid = ?').run(sink, delivered).changes === 0;
      if (mark !== undefined && !repeated)
        file.sql('UPDATE names SET mark = ? WHERE name = ?').run(mark, sink);
      return true;
    });
  }

  purgeLetters({ reason, upToId }: LetterFilter): Promise<number> {
    return this.file.write(
      () =>
        this.file
          .sql('DELETE FROM dead_letters WHERE reason = coalesce(?, reason) AND id <= coalesce(?, id)')
          .run(reason ?? null, upToId ?? null).changes,
    );
  }

  /** The head without the parts that must be parsed. */
  #readFence(): Pick<Head, 'owner' | 'attempt' | 'txid' | 'lineage'> {
    return this.file.sql<Head>('SELECT owner, attempt, txid, lineage FROM head').get()!;
  }

  #idOf(name: string): number {
    const row = this.file.sql<{ id: number }>('SELECT id FROM names WHERE name = ?').get(name);
    assert(row, `the store was not told of "${name}"`);
    return row.id;
  }
}
