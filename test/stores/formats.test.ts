// Every released storage format has a frozen file in formats/, and must resume to the results worked out here.
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openState, pipeline, readCsv, readJsonl, start } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { FORMAT } from '../../src/stores/sqlite/schema.ts';
import { openSqliteStore } from '../../src/stores/sqlite/store.ts';
import { jsonlFile, tempDir } from '../support/files.ts';
import { appendLaterInput, everyState, writeEarlierInput } from './formats/every-state.mjs';
import { midDrain, ROWS } from './formats/mid-drain.mjs';
import { COMMITS } from './formats/mid-merge.mjs';

test.each(Array.from({ length: FORMAT }, (_, i) => i + 1))(
  'a file of format %i resumes with every kind of state',
  async (version) => {
    const dir = tempDir();
    const state = join(dir, 'state.db');
    copyFileSync(join(import.meta.dirname, 'formats', `${version}.db`), state);
    writeEarlierInput(dir);
    appendLaterInput(dir);
    writeFileSync(join(dir, 'copy.jsonl'), '"x"\n"y"\n');
    const saved = openState(state);
    expect(await saved.get('counts', ['x', 1n])).toBe(1);

    const out: any[] = [];
    const program = everyState(dir, { write: (rows: any[]) => out.push(...rows) });
    const job = await start(program, { state, drain: true, retryDeadLetters: true, onNotice() {} });
    // The unreadable and the late sale stay letters, and the word that threw is counted now.
    expect(await job.done).toMatchObject({ fromTxid: 1, rows: 4, deadLettersKept: 2 });

    // The sales, as time:amount. a: 1:0.1 2:0.2 8:13 9:0.3. b: 3:5 12:7 13:7. Refunds: a 4, c 11, b 14.
    expect([await saved.get('counts', ['x', 1n]), await saved.get('counts', ['y', 1n])]).toEqual([2, 1]);
    expect(await saved.get('totals', 'a')).toEqual({
      sum: 13.6,
      big: 4n * 2n ** 64n + 20n,
      mean: 5,
      min: 0.1,
      max: 13,
      distinct: 4,
      top: [{ k: 'a', t: 8, n: 13 }],
      last: { k: 'a', t: 9, n: 0.3 },
      times: [1, 2, 8, 9],
      product: 144,
    });
    expect(await saved.get('totals', 'b')).toMatchObject({ distinct: 2 });
    expect([await saved.get('recent', 'a'), await saved.get('recent', 'b')]).toEqual([4, 3]);
    await saved.close();
    expect(jsonlFile(join(dir, 'copy.jsonl'))).toEqual(['x', 'y', 'x']);

    const rowsOf = (name: string, show: (row: any) => string) =>
      out.flatMap(({ from, row }) => (from === name ? show(row) : [])).sort();
    const window = ({ key, start, end, value }: any) => `${key}[${start},${end})=${value}`;
    const pair = ({ key, value }: any) => `${key}=${value}`;
    expect(rowsOf('tumbling', window)).toEqual(['a[0,10)=4', 'b[0,10)=1', 'b[10,20)=1']);
    expect(rowsOf('sliding', window)).toEqual([
      'a[-10,10)=4',
      'a[0,20)=4',
      'b[-10,10)=1',
      'b[0,20)=3',
      'b[10,30)=2',
    ]);
    expect(rowsOf('session', window)).toEqual(['a[1,16)=4', 'b[12,20)=2', 'b[3,10)=1']);
    expect(rowsOf('counted', pair)).toEqual(['a=4']);
    expect(rowsOf('unique', ({ k, t }) => k + t)).toEqual(['a1', 'b3']);
    expect(rowsOf('bolt', pair)).toEqual(['a=1,2,8,9', 'b=3,12,13']);
    expect(rowsOf('joined', ({ key, left, right }) => `${key}:${left?.t ?? ''}/${right?.t ?? ''}`)).toEqual([
      'a:1/',
      'a:2/4',
      'a:8/',
      'a:9/',
      'b:12/14',
      'b:13/14',
      'b:3/',
      'c:/11',
    ]);
  },
);

test.each([false, true])(
  'a drain, timers and letters with no record of their program resume, reordered: %s',
  async (reordered) => {
    const state = join(tempDir(), 'state.db');
    copyFileSync(join(import.meta.dirname, 'formats', '1-mid-drain.db'), state);
    const out: Record<string, any[]> = {};
    const write = (name: string, rows: any[]) => (out[name] ??= []).push(...rows);
    const run = async (rows: object[], options: object) =>
      (await start(midDrain(rows, { write, reordered }), { state, onNotice() {}, ...options })).done;

    expect(await run(ROWS, { retryDeadLetters: true })).toMatchObject({
      fromTxid: 2,
      rows: 0,
      deadLettersKept: 0,
    });
    // The row that waited, the wall timers, and then the letters.
    expect(out).toEqual({
      handled: [15, 'a', 'b', 2],
      shipments: [{ key: null, start: 1000, end: 1010, value: 5 }],
      checked: [3],
    });

    const later = { k: 'c', ordered: 1020, shipped: 2000 };
    expect(await run([...ROWS, later], { drain: true })).toMatchObject({ rows: 1, deadLettersKept: 0 });
    expect([out.orders, out.shipments[1]]).toEqual([
      [{ key: 'c', start: 1020, end: 1030, value: 1 }],
      { key: null, start: 2000, end: 2010, value: 1 },
    ]);
  },
);

test("a join's sides are told apart by its rows where the state has no record of them", async () => {
  const state = join(tempDir(), 'state.db');
  copyFileSync(join(import.meta.dirname, 'formats', '1.db'), state);
  const swapped = pipeline('every-state', (p) => {
    const side = (name: string, source: any) =>
      p
        .source<any>(name, source)
        .eventTime((row) => row.t, { lag: 5 })
        .groupBy((row) => row.k);
    const sales = side('sales', readCsv('sales.csv', { columns: { k: 'string' } }));
    side('refunds', readJsonl('refunds.jsonl')).join('joined', sales, { within: 2, type: 'outer' });
  });
  await expect(start(swapped, { state, onNotice() {} })).rejects.toThrow('its two sides have changed places');
});

test('runs of format 2 are read through their filters, and fold to the same', async () => {
  const state = join(tempDir(), 'state.db');
  copyFileSync(join(import.meta.dirname, 'formats', '2-mid-merge.db'), state);
  const store = openSqliteStore(state);
  onTestFinished(() => store.close());
  const latest = [...new Map(COMMITS.flat().map((change) => [change.time, change])).values()];
  const [keys, subkeys] = [latest.map(({ key }) => key), latest.map(({ subkey }) => subkey)];
  const timers = latest
    .filter(({ value }) => value !== null)
    .map(({ time, key, subkey, value }) => ({
      time,
      phase: 1,
      key,
      id: subkey,
      value: JSON.stringify(value),
    }))
    .sort((a, b) => a.time - b.time);
  for (let twice = 0; twice < 2; twice++) {
    expect(await store.readEntries('s', keys, subkeys)).toEqual(latest.map(({ value }) => value));
    expect(await store.readTimers('s', 'event', { after: undefined, limit: 500, task: 0, tasks: 1 })).toEqual(
      timers,
    );
    await store.settle(new AbortController().signal);
  }
});
