// SQLite goes on committing to files that were moved or deleted, and cannot tell when its locks are gone. The guard
// looks before and after every write, so that nothing is acknowledged which the next run would not find.
import { realpathSync, statSync, type BigIntStats } from 'node:fs';
import { resolve } from 'node:path';
import { LeisterError } from '../../base/errors.ts';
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

export class Guard implements Watch {
  failure: LeisterError | undefined;
  readonly #file: Connection;
  /** The last connection to close copies the log into the file and removes it, unless it only reads, as this does. */
  readonly #witness: Connection;
  /** The database's own comes first. */
  readonly #paths: readonly string[];
  readonly #identities: readonly (string | undefined)[];
  readonly #hasLocks: () => boolean;
  #modifiedNs: bigint | undefined;
  #last: { lineage: string; txid: number } | undefined;

  constructor(file: Connection, lock: string | undefined) {
    const real = realpathSync(file.path);
    const locks = lock === undefined ? [] : [realpathSync(lock)];
    this.#file = file;
    this.#witness = connect(file.path, { readonly: true }, (witness) => witness.readNow(() => {}));
    this.#paths = [resolve(file.path), `${real}-wal`, `${real}-shm`, ...locks];
    this.#identities = this.#paths.map((path) => identityOf(statOf(path)));
    this.#hasLocks = watchLocks([real, `${real}-shm`, ...locks]);
    this.#modifiedNs = statOf(real)?.mtimeNs;
  }

  before(): void {
    const file = this.#file;
    const modifiedNs = this.#look();
    // Another program has written to the file: a checkpoint, which changes nothing, or a copy over it.
    if (modifiedNs !== this.#modifiedNs) this.#audit();
    const { lineage, txid } = file.readNow(() => readHead(file));
    if (this.#last && (lineage !== this.#last.lineage || txid < this.#last.txid))
      this.#refuse('was replaced');
  }

  after(): void {
    const { lineage, txid } = readHead(this.#file);
    this.#modifiedNs = this.#look();
    this.#last = { lineage, txid };
  }

  close(): void {
    if (!this.#file.db.open) return;
    try {
      this.#look();
    } catch {
      // The log at that path may now be another run's.
      this.#file.db.close();
    }
    this.#witness.db.close();
    this.#file.db.close();
  }

  /** Gives the time of the last write to the database file. */
  #look(): bigint {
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
    return stats[0]!.mtimeNs;
  }

  #audit(): void {
    const file = this.#file;
    file.db.pragma('shrink_memory');
    file.forget();
    try {
      file.readNow(() => auditFile(file));
    } catch (error) {
      if (damageOf(error) !== undefined) this.#refuse(`was overwritten or is corrupt (${damageOf(error)})`);
      throw error;
    }
  }

  #refuse(what: string, advice = 'Stop a run before you move, replace or delete any of its files.'): never {
    const message = `The state ${this.#file.path} ${what} during the run, which stops and acknowledges nothing more.`;
    throw (this.failure = new LeisterError('STATE_LOST', `${message} ${advice}`));
  }
}
