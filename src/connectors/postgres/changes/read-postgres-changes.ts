import { refuse } from '../../../base/errors.ts';
import type { Source, SourceContext } from '../../../contracts/source.ts';
import { SOLE, type Sole } from '../../sole.ts';
import { Feed } from './feed.ts';
import { checked, type ReadPostgresChangesOptions } from './options.ts';
import type { Position } from './position.ts';
import { Reader } from './reader.ts';
import type { AnyRow, PostgresChange } from './rows.ts';
import { Subject } from './subject.ts';

/** The log has one order, and all tables share it, so that a transaction is never split. */
const PARTITION = 'log';

/**
 * Gives the rows of some tables as inserts, and then every change of them, from the write-ahead log. The first copy
 * shows in one commit, and so does each transaction. It needs the packages `pg` and `pg-logical-replication`.
 */
export function readPostgresChanges<Row = AnyRow>(
  options: ReadPostgresChangesOptions,
): Source<PostgresChange<Row>> {
  const own = checked(options);
  const seen = new Map<string, string | null>();
  let reader: Reader | undefined;

  function readerFor(context: SourceContext): Reader {
    reader ??= new Reader(new Subject(own, context));
    const { name } = reader.subject;
    if (name === context.name) return reader;
    refuse(
      'USAGE',
      `The sources "${name}" and "${context.name}" are one readPostgresChanges. Give each its own.`,
    );
  }

  const source: Source<PostgresChange, Position> & { [SOLE]: Sole } = {
    kind: 'postgres changes',
    // Only the connection that reads a slot can confirm it.
    pinned: true,
    snapshots: true,
    [SOLE]: { maker: 'readPostgresChanges' },

    async check(context) {
      const feed = new Feed(new Subject(own, context), context.positions.get(PARTITION), () => {});
      await feed.check(seen).finally(() => feed.end());
    },

    partitions(context) {
      readerFor(context);
      return [PARTITION];
    },

    read: (_, position, limit, context) => readerFor(context).read(position, limit, context.follow),
    wait: (_, signal) => reader?.wait(signal),
    committed: (_, position, context) => readerFor(context).committed(position),

    async close() {
      const closing = reader;
      reader = undefined;
      await closing?.close();
    },
  };
  return source as Source<PostgresChange<Row>>;
}
