// A database of one's own on a real server, and a reader that calls the source as the engine does.
import { readPostgresChanges } from 'leister/postgres';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { startPostgres } from '../../servers/postgres.mjs';

export const LOGICAL = { wal_level: 'logical', max_replication_slots: 200, max_wal_senders: 30 };

/** Starts a server for this file's tests. */
export function useServer(settings = {}) {
  const server: any = {};
  beforeAll(async () => void Object.assign(server, await startPostgres({ ...LOGICAL, ...settings })));
  afterAll(() => server.stop?.());
  return server;
}

export async function newDatabase(server, setUp: string, options = '') {
  const url: string = await server.newDatabase(options);
  const sql = (text: string, values?: unknown[]) => server.query(text, values, url);
  await sql(setUp);
  return {
    url,
    sql,
    name: url.split('/').at(-1),
    slots: () => sql('SELECT * FROM pg_replication_slots WHERE database = current_database()'),
    publications: () => sql('SELECT * FROM pg_publication'),
    /** A connection that stays open. */
    async connect() {
      const client = new pg.Client(url);
      client.on('error', () => {});
      await client.connect();
      onTestFinished(() => client.end());
      return client;
    },
  };
}

export function newReader(options, from?: { position: unknown }) {
  const source: any = readPostgresChanges(options);
  const notices: string[] = [];
  const context = { pipeline: 'p', name: 'shop', follow: false, notice: (text) => void notices.push(text) };
  onTestFinished(() => source.close());
  const reader = {
    source,
    context,
    notices,
    position: from?.position as any,
    /** Every change that was committed. */
    changes: [] as any[],
    read: (position, limit = 1000) => source.read('log', position, limit, context),
    check: () =>
      source.check({ ...context, positions: new Map(reader.position ? [['log', reader.position]] : []) }),
    /** Reads on to the next position that may be committed. */
    async readWhole(position, limit = 1000) {
      const rows: any[] = [];
      for (;;) {
        const result = await reader.read(position, limit);
        expect(result.rows.length).toBeLessThanOrEqual(limit);
        rows.push(...result.rows);
        position = result.position;
        if (!result.partial) return { rows, position };
      }
    },
    commit({ rows, position }) {
      for (const row of rows) reader.changes.push(row);
      reader.position = JSON.parse(JSON.stringify(position));
      source.committed('log', reader.position, context);
    },
    /** Commits until there is nothing more, and gives the rows of each commit that had any. */
    async drain(limit = 1000) {
      const commits: any[][] = [];
      for (let whole; (whole = await reader.readWhole(reader.position, limit)).position;) {
        reader.commit(whole);
        if (whole.rows.length > 0) commits.push(whole.rows);
      }
      return commits;
    },
    /** One run without `--follow`. Gives its changes. */
    async run(limit = 1000) {
      try {
        return (await reader.drain(limit)).flat();
      } finally {
        await source.close();
      }
    },
    /** What the changes of a table add up to, in the order of their keys. Each must fit what came before it. */
    rowsOf(table: string) {
      const rows = new Map();
      for (const { op, key, row } of reader.changes.filter((change) => change.table === table)) {
        const id = JSON.stringify(key);
        if (rows.has(id) !== (op !== 'insert')) throw new Error(`An ${op} of ${id} does not fit.`);
        if (row) rows.set(id, row);
        else rows.delete(id);
      }
      return [...rows].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true })).map(([, row]) => row);
    },
  };
  return reader;
}

/** A refusal is a LeisterError that waiting does not cure, and shows no password. */
export async function expectRefusal(action: Promise<unknown>, message: RegExp) {
  const error: any = await action.then(
    () => expect.unreachable(`Nothing was refused, and ${message} was expected.`),
    (error) => error,
  );
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain('hunter2');
  expect(error.name).toBe('LeisterError');
  expect(error.code).not.toBe('UNREACHABLE');
}
