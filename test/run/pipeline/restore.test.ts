// What a restore proves first, and what it says. test/integration/take-over.test.ts has the servers.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { count, defineSink, pipeline, pushSource, readLines, start, sum } from 'leister';
import { UnreachableError, writeJsonl } from 'leister';
import { expect, test } from 'vitest';
import { openReader } from '../../../src/stores/open-store.ts';
import { startObserved } from '../../../src/run/pipeline/start.ts';
import { tempDir } from '../../support/files.ts';

/** A state with five pushed rows, and a savepoint with the first two. */
async function setUp() {
  const dir = tempDir();
  const [state, from] = [join(dir, 'state.db'), join(dir, 'saved.db')];
  const votes = pushSource<number>();
  const poll = (more = (_rows: any, _p: any): unknown => 0, aggregator: any = count()) =>
    pipeline('poll', (p) => {
      const rows = p.source('votes', votes);
      rows.persistentAggregate('tally', aggregator);
      more(rows, p);
    });
  async function run(program: any, options = {}, rows: number[] = []) {
    const notices: string[] = [];
    const job = await start(program, {
      state,
      follow: true,
      onNotice: (text) => notices.push(text),
      ...options,
    });
    await votes.push(rows);
    await job.stop();
    return notices;
  }
  async function read<T>(use: (reader: any) => Promise<T>) {
    const reader = await openReader(state);
    return use(reader).finally(() => reader.close());
  }
  await run(poll(), {}, [1, 2]);
  await read((reader) => reader.savepoint(from));
  await run(poll(), {}, [3, 4, 5]);
  const head = () => read<{ rows: number }>((reader) => reader.head());
  return { dir, state, from, poll, run, head, over: { from, overwrite: true } };
}

test('a restore says how many pushed rows it erases, and nothing when it erases none', async () => {
  const { poll, run, over } = await setUp();
  expect(await run(poll(), over)).toEqual([
    expect.stringMatching(/^WARNING.*"votes".*At least 3 rows .* gone/),
  ]);
  expect(await run(poll(), over, [6])).toEqual([]);
  expect(await run(poll(), over)).toEqual([expect.stringMatching(/At least 1 row .* gone/)]);
});

test('where the number cannot be known, a restore warns all the same', async () => {
  const { dir, state, from, poll, run, over } = await setUp();
  const warning = [expect.stringMatching(/^WARNING.*"votes".*Any rows .* gone/)];
  expect(await run(poll(), { from, state: join(dir, 'new.db') })).toEqual(warning);
  await run(poll(), { reset: ['votes', 'tally'] }, [8, 9]);
  expect(await run(poll(), over)).toEqual(warning);
  writeFileSync(state, '');
  expect(await run(poll(), over)).toEqual(warning);
});

test('a restore warns of a pushSource that the program no longer has, and of no file', async () => {
  const { dir, state, over } = await setUp();
  writeFileSync(join(dir, 'in.txt'), 'a\n');
  const lines = pipeline('poll', (p) => {
    p.source('lines', readLines(join(dir, 'in.txt'))).persistentAggregate('all', count());
  });
  const notices: string[] = [];
  await (
    await start(lines, { state, ...over, onNotice: (text) => notices.push(text) })
  ).done;
  expect(notices.filter((text) => /gone/.test(text))).toEqual([expect.stringMatching(/"votes".*3 rows/)]);
});

test('a restore that no run could follow leaves the state as it was', async () => {
  const { dir, from, poll, run, head, over } = await setUp();
  const before = await head();
  const changed = poll(
    undefined,
    sum((n: number) => n),
  );
  const broken = () => JSON.parse('{');
  const refused = (program: any, options = {}) =>
    expect(run(program, { ...over, conf: { 'leister.retries': 0 }, ...options })).rejects;
  await refused(changed).toMatchObject({ code: 'STATE_SHAPE_CHANGED' });
  await refused(poll(), { reset: ['none'] }).toThrow('no "none" to reset');
  await refused(poll((rows) => rows.groupBy(String).statefulBolt('rule', broken))).toThrow(
    'The factory of "rule" failed',
  );
  await refused(poll((rows) => rows.sink('out', writeJsonl(join(from, 'out'))))).toThrow('not a folder');
  await refused(poll((rows) => rows.sink('out', defineSink({ check: broken, write() {} })))).toThrow(
    'The sink "out" failed: SyntaxError',
  );
  const table = readLines(join(dir, 'none.txt'));
  await refused(
    poll((_, p) => p.source('table', table, { bootstrap: true }).persistentAggregate('all', count())),
  ).toMatchObject({ code: 'INPUT_MISSING' });
  expect(await head()).toEqual(before);

  const fresh = join(dir, 'new.db');
  await refused(changed, { state: fresh, overwrite: false }).toMatchObject({ code: 'STATE_SHAPE_CHANGED' });
  expect(existsSync(fresh)).toBe(false);
});

test('a connector that is out of reach is waited for before the restore, and one without a check is listed', async () => {
  const { poll, run, head, over } = await setUp();
  const seen: number[] = [];
  const away = defineSink({
    async check() {
      if (seen.push((await head()).rows) < 3) throw new UnreachableError('down');
    },
    write() {},
  });
  const program = poll((rows) => [rows.sink('away', away), rows.sink('plain', defineSink({ write() {} }))]);
  const notices = await run(program, { ...over, conf: { 'leister.retries': 0 } });
  expect([seen, (await head()).rows]).toEqual([[5, 5, 5], 2]);
  expect(notices.slice(0, 2)).toEqual([
    'Retrying: The sink "away" is unreachable: down',
    expect.stringMatching(/^Not checked .*: "plain"\.$/),
  ]);
});

test('a stop during the checks restores nothing', async () => {
  const { state, poll, head, over } = await setUp();
  const stopping = new AbortController();
  const program = poll((rows) => rows.sink('out', defineSink({ check: () => stopping.abort(), write() {} })));
  const observer = { signal: stopping.signal, onEvent() {} };
  await expect(startObserved(program, { state, ...over }, observer)).rejects.toThrow(
    'before it took the state',
  );
  expect((await head()).rows).toBe(5);
});
