// What is particular to state on PostgreSQL.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { start } from 'leister';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { joinStore, openReader, takeStore } from '../../../src/stores/open-store.ts';
import { Session } from '../../../src/io/postgres/session.ts';
import { MIGRATIONS } from '../../../src/stores/postgres/schema.ts';
import { appendLaterInput, everyState, writeEarlierInput } from '../../stores/formats/every-state.mjs';
import { joinView } from '../../stores/join-view.ts';
import { commit, NAMES, nextCommit, put } from '../../stores/support.ts';
import { until } from '../../support/cli.ts';
import { root, tempDir } from '../../support/files.ts';
import { startPostgres } from '../servers/postgres.mjs';

let server;
beforeAll(async () => void (server = await startPostgres({ synchronous_commit: 'off', fsync: 'off' })));
afterAll(() => server?.stop());

const at = (namespace: string) => `${server.url}?namespace=${namespace}`;

async function owned(namespace: string, notice?: (message: string) => void) {
  const { store, release } = await takeStore(at(namespace), {}, { notice });
  onTestFinished(release);
  await store.alter({ pipeline: 'p', declare: NAMES, reset: [] });
  await store.recover('me', true);
  return store;
}

test('the view shows keys, values and exact numbers', async () => {
  const store = await owned('shown');
  const long = JSON.stringify('x'.repeat(5000));
  await commit(store, put('"a"', 0.1), put('1', '{"$bigint":"18446744073709551617"}'), put(long, '{"n":2}'));
  expect(await server.query(`SELECT key, number, value ->> 'n' AS n FROM shown.state ORDER BY key`)).toEqual([
    { key: '"a"', number: '0.1', n: null },
    { key: long, number: null, n: '2' },
    { key: '1', number: '18446744073709551617', n: null },
  ]);
});

test('the view has a row for each row of a join', async () => {
  const select = () => server.query('SELECT name, key, value::text FROM joins.state');
  const { shown, expected } = await joinView(at('joins'), select);
  expect(shown).toEqual(expected);
});

test('a commit is synchronous whatever the default, and a server without fsync is warned of', async () => {
  const notices: string[] = [];
  const store = await owned('durable', (message) => notices.push(message));
  await server.query(`CREATE TABLE seen (setting text); CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER notes AFTER UPDATE ON durable.head INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`);
  await commit(store, put('1', 1));
  await store.recover('me', false);
  expect(await server.query('SELECT * FROM seen')).toEqual([{ setting: 'on' }, { setting: 'on' }]);
  expect(notices).toEqual([expect.stringContaining('fsync = off')]);
});

test('handles are small, abandoned work is removed, and lost work is never committed as empty', async () => {
  const store = await owned('staging');
  const staged = async () => (await server.query('SELECT FROM staging.staged')).length;
  const { handles } = await nextCommit(store, put('1', JSON.stringify('x'.repeat(100_000))));
  expect([JSON.stringify(handles).length < 50, await staged()]).toEqual([true, 1]);
  await store.recover('me', false);
  expect(await staged()).toBe(0);
  await commit(store, put('1', 1));
  expect(await staged()).toBe(0);
  const next = await nextCommit(store, put('1', 2));
  await server.query('DELETE FROM staging.staged');
  await expect(store.commit(next)).rejects.toMatchObject({ code: 'UNREACHABLE' });
  expect((await store.head()).txid).toBe(1);
  await server.query('UPDATE staging.head SET txid = 0');
  await expect(store.recover('me', false)).rejects.toMatchObject({ code: 'STATE_LOST' });
});

test("another program's lock is reported and left alone", async () => {
  const store = await owned('locked');
  const other = new pg.Client(server.url);
  await other.connect();
  onTestFinished(() => other.end());
  await other.query('BEGIN; SELECT FROM locked.head FOR UPDATE');
  await expect(store.recover('me', false)).rejects.toMatchObject({
    code: 'UNREACHABLE',
    message: expect.stringContaining('holds a lock'),
  });
  await other.query('COMMIT');
  expect(await store.recover('me', false)).toMatchObject({ owner: 'me' });
});

test('processes that create the same state at once share it', async () => {
  const stores = await Promise.all([1, 2, 3, 4].map(() => joinStore(at('raced'))));
  const heads = await Promise.all(stores.map((store) => store.head().finally(() => store.close())));
  expect(new Set(heads.map(({ lineage }) => lineage)).size).toBe(1);
});

test('a foreign schema, a newer format, another encoding and a bad URL are refused', async () => {
  await server.query('CREATE SCHEMA theirs; CREATE TABLE theirs.head ()');
  await expect(joinStore(at('theirs'))).rejects.toMatchObject({ code: 'STATE_FOREIGN' });
  await owned('newer');
  await server.query('UPDATE newer.leister_format SET version = version + 1');
  await expect(openReader(at('newer'))).rejects.toMatchObject({ code: 'STATE_NEWER' });
  await expect(joinStore(await server.newDatabase(`ENCODING 'LATIN1'`))).rejects.toThrow('encoding LATIN1');
  await expect(joinStore(at('x'.repeat(64)))).rejects.toThrow('1 to 63 bytes');
});

// To freeze a new format, once, before it is released: FREEZE=1 npm run test:integration
test.each(MIGRATIONS.map((_, i) => i + 1))(
  'a dump of format %i resumes with every kind of state',
  async (version) => {
    const formats = join(root, 'test/stores/formats');
    const dump = join(formats, `postgres-${version}.sql`);
    if (process.env.FREEZE && version === MIGRATIONS.length) {
      await (await takeStore(at('frozen'), { from: join(formats, '1.db') })).release();
      const args = ['--schema=frozen', '--inserts', '--no-owner', '--no-tablespaces', server.url];
      const text = execFileSync(join(server.bin, 'pg_dump'), args, { encoding: 'utf8' });
      writeFileSync(dump, text.replace(/^(--|\\).*\n/gm, '').replace(/\n+/g, '\n'), { flag: 'wx' });
    }
    const database = await server.newDatabase();
    await server.query(readFileSync(dump, 'utf8'), undefined, database);
    // The frozen SQLite file is of the same moment, and its results are worked out in test/stores/formats.test.ts.
    async function resume(options: (dir: string) => object) {
      const [dir, out] = [tempDir(), [] as unknown[]];
      writeEarlierInput(dir);
      appendLaterInput(dir);
      const pipeline = everyState(dir, { write: (rows: unknown[]) => out.push(...rows) });
      const job = await start(pipeline, {
        ...options(dir),
        drain: true,
        retryDeadLetters: true,
        onNotice() {},
      });
      expect(await job.done).toMatchObject({ fromTxid: 1, rows: 4, deadLettersKept: 2 });
      return [out, await job.get('totals', 'a'), await job.get('counts', ['x', 1n])];
    }
    expect(await resume(() => ({ state: `${database}?namespace=frozen` }))).toEqual(
      await resume((dir) => ({ state: join(dir, 'state.db'), from: join(formats, '1.db') })),
    );
  },
);

test('a server that stops answering is reported, and a commit whose reply was lost is found or fenced', async () => {
  const store = await owned('silent');
  const next = await nextCommit(store, put('1', 1));
  server.pause();
  onTestFinished(() => void server.resume());
  await expect(store.commit(next)).rejects.toThrow('does not answer');
  server.resume();
  const { txid } = (await store.recover('me', false))!;
  expect(await store.commit(next)).toBe('fenced');
  expect([(await store.head()).txid, await store.readEntries('s', ['1'], [''])]).toEqual([
    txid,
    [txid === 1 ? 1 : null],
  ]);
});

test('a connection that is given up while the server is silent does not wait for ever', async () => {
  server.pause();
  onTestFinished(() => void server.resume());
  const session = new Session(server.url, 'the server');
  const connect = vi.spyOn(pg.Client.prototype, 'connect');
  onTestFinished(() => connect.mockRestore());
  const connecting = session.connect();
  // The client has sent its greeting, and waits for the answer.
  await until(() => connect.mock.contexts.some((client: any) => client.connection.stream.bytesWritten > 0));
  session.end(new Error('given up'));
  await expect(connecting).rejects.toThrow('given up');
});
