// SQLite goes on committing to files that were moved or deleted, and cannot tell when its locks are gone. The guard
// looks before and after every write, so that nothing is acknowledged which the next run would not find.
import { realpathSync, statSync, type BigIntStats } from 'node:fs';
import { resolve } from 'node:path';
import { isUnreachable, LeisterError } from '../../base/errors.ts';
import { watchLocks } from '../../io/lock-watch.ts';
import { auditFile } from './check.ts';
import { connect, type Connection, type Watch } from './connection.ts';
import { damageOf } from './errors.ts';
import { readHead } from './head.ts';

function statOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true });
  } catch {
    return undefined;
  }
}

const identityOf = (stats: BigIntStats | undefined): string | undefined =>
  stats && `${stats.dev} ${stats.ino}`;

const writtenOf = ([database, log]: readonly (BigIntStats | undefined)[]): string =>
  `${database?.mtimeNs} ${log?.mtimeNs} ${log?.size}`;

export class Guard implements Watch {
  failure: LeisterError | undefined;
  readonly #file: Connection;
  /** The last connection to close copies the log into the file and removes it, unless it only reads, as this does. */
  readonly #witness: Connection;
  /** The database's own comes first. */
  readonly #paths: readonly string[];
  readonly #identities: readonly (string | undefined)[];
  readonly #hasLocks: () => boolean;
  /** When the database and its log were last written, as of this connection's last write. */
  #written: string;
  #last: { lineage: string; txid: number } | undefined;

  constructor(file: Connection, lock: string | undefined) {
    const real = realpathSync(file.path);
    const locks = lock === undefined ? [] : [realpathSync(lock)];
    this.#file = file;
    this.#witness = connect(file.path, { readonly: true }, (witness) => witness.readNow(() => {}));
    this.#paths = [resolve(file.path), `${real}-wal`, `${real}-shm`, ...locks];
    this.#identities = this.#paths.map((path) => identityOf(statOf(path)));
    this.#hasLocks = watchLocks([real, `${real}-shm`, ...locks]);
    this.#written = writtenOf(this.#paths.map(statOf));
  }

  before(): void {
    const file = this.#file;
    // Another program has written: a checkpoint or a purge, which do no harm, or a copy over one of the files.
    if (this.#look() !== this.#written) this.#audit();
    const { lineage, txid } = file.readNow(() => readHead(file));
    if (this.#last && (lineage !== this.#last.lineage || txid < this.#last.txid))
      this.#refuse('was replaced');
  }

  after(): void {
    const { lineage, txid } = readHead(this.#file);
    this.#written = this.#look();
    this.#last = { lineage, txid };
  }

  close(): void {
    if (!this.#file.db.open) return;
    try {
      this.#look();
    } catch {
      this.#rescueLog();
      // The log at that path may now be another run's.
      this.#file.db.close();
    }
    this.#witness.db.close();
    this.#file.db.close();
  }

  /** Copies a log that was parted from its database into it, if no other run can have had either. */
  #rescueLog(): void {
    const [database, log, , lock] = this.#paths.map(
      (path, i) => identityOf(statOf(path)) === this.#identities[i],
    );
    if ((database && log) || !lock || !this.#hasLocks()) return;
    try {
      this.#file.db.pragma('wal_checkpoint(TRUNCATE)');
    } catch {
      // The run's own error says what was lost.
    }
  }

  #look(): string {
    if (this.failure) throw this.failure;
    const stats = this.#paths.map(statOf);
    if (identityOf(stats[0]) !== this.#identities[0]) this.#refuse('was moved, replaced or deleted');
    if (!this.#hasLocks()) {
      this.#refuse(
        'lost its locks',
        'A process loses them when it opens and closes one of these files, as a copy or another SQLite library does. ' +
          'Copy state with `leister savepoint`, and read it with openState or from another process. Run again to resume.',
      );
    }
    const gone = this.#paths.find((_, i) => identityOf(stats[i]) !== this.#identities[i]);
    if (gone) this.#refuse(`lost its file ${gone}`);
    return writtenOf(stats);
  }

  #audit(): void {
    const file = this.#file;
    file.db.pragma('shrink_memory');
    file.forget();
    try {
      file.readNow(() => auditFile(file));
    } catch (error) {
      if (isUnreachable(error)) throw error;
      this.#refuse(`was overwritten or is corrupt (${damageOf(error) ?? 'it can no longer be read'})`);
    }
  }

  #refuse(what: string, advice = 'Stop a run before you move, replace or delete any of its files.'): never {
    const message = `The state ${this.#file.path} ${what} during the run, which stops and acknowledges nothing more.`;
    throw (this.failure = new LeisterError('STATE_LOST', `${message} ${advice}`));
  }
}
