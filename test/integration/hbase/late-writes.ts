// Requests that reach HBase after those of a later run, as when a process is paused or the gateway retries.
import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { changesTo, hbase, holding, proxy, type Change } from './support.ts';

const isPut = (path: string) => path.endsWith('/row');
const isDelete = (path: string) => path.endsWith('check=delete');
const isLedger = (path: string) => path.endsWith('check=put');
const put = (id: string, n: unknown): Change => ({ id, n });
const gone = (id: string): Change => ({ id, gone: true });
const EARLIER = [put('changed', 1), put('deleted', 1), gone('back')];
const LATER = [put('changed', 2), gone('deleted'), put('back', 2)];
const AFTER = { changed: { 'f:n': '2' }, back: { 'f:n': '2' } };

function shiftClock(ms: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

/** A process is held at a request of txid 1. Its successor, or with `restored` a new lineage, goes on to `LATER`. */
async function overtaken(table: string, at: (path: string) => boolean, { restored = false } = {}) {
  const { state, sink } = changesTo(table);
  const { url, held, release } = await holding(at);
  const late = state.process({ sink: sink({ url }) }).write(1, EARLIER, { crash: true });
  await held;
  if (restored) state.saved.lineage = randomUUID();
  await state.run(restored ? { 1: LATER } : { 1: EARLIER, 2: LATER });
  return () => (release(), late.catch((error: Error) => error.message));
}

describe('writeHBase, overtaken', () => {
  test('a late claim, put or deletion undoes nothing, also after a restore and with a clock that is behind', async () => {
    const table = await hbase.newTable();
    for (const restored of [false, true]) {
      for (const at of [isLedger, isPut, isDelete]) {
        shiftClock(-3_600_000);
        const wake = await overtaken(table, at, { restored });
        const failure = await wake();
        expect(await hbase.rows(table), `${at.name}, ${restored}`).toEqual(AFTER);
        if (restored && at === isLedger) expect(failure).toContain('Another run has taken over');
      }
    }
  });

  test('a run whose state was restored under it writes no further txid', async () => {
    const table = await hbase.newTable();
    const { state } = changesTo(table);
    const old = state.process();
    const { lineage } = state.saved;
    await old.write(1, EARLIER);
    state.saved.lineage = randomUUID();
    await state.run({ 1: LATER });
    await expect(old.write(2, EARLIER, { lineage, crash: true })).rejects.toThrow(
      'Another run has taken over',
    );
    expect(await hbase.rows(table)).toEqual(AFTER);
  });

  test('a delivery that broke off is completed, also if "row" has changed since', async () => {
    const table = await hbase.newTable({ f: { VERSIONS: '9' } });
    const { state, sink } = changesTo(table);
    const url = await proxy((path) => (isDelete(path) ? 503 : undefined));
    const breakOff = (txid: number, rows: Change[]) =>
      expect(state.process({ sink: sink({ url }) }).write(txid, rows)).rejects.toMatchObject({
        code: 'UNREACHABLE',
      });
    await state.run({ 1: [put('b', 0)] });
    await breakOff(2, [put('a', 1), gone('b')]);
    await state.run({ 2: [put('a', 1), gone('b')] });
    expect(
      (await hbase.request('GET', `${table}/*?maxversions=9`)).Row.map(({ Cell }) => Cell.length),
    ).toEqual([1]);
    await breakOff(3, [put('c', 1), gone('d')]);
    const mended = sink({ deleted: ({ id }) => id === 'c', row: ({ id }) => ({ id, n: 3 }) });
    await state.process({ sink: mended }).write(3, [put('c', 1), gone('d')]);
    expect(await hbase.rows(table)).toEqual({ a: { 'f:n': '1' }, d: { 'f:n': '3' } });
  });

  test("a delivery is not taken as made while a rival's half-written one would hide it", async () => {
    const table = await hbase.newTable();
    const { state, sink } = changesTo(table);
    const rows = [put('a', 'first'.padEnd(2 ** 21)), put('a', 'last')];
    const { url, held, release } = await holding(isPut);
    const process = state.process({ sink: sink({ url }) });
    const writing = process.write(1, rows);
    await held;
    const dying = await proxy((_, body) => (body.includes(btoa('last')) ? 503 : undefined));
    const rival = state.process({
      shares: true,
      sink: sink({ url: dying, row: (row) => ({ ...row, m: 1 }) }),
    });
    await expect(rival.write(1, rows)).rejects.toMatchObject({ code: 'UNREACHABLE' });
    release();
    await expect(writing).rejects.toMatchObject({ code: 'UNREACHABLE' });
    await process.write(1, rows);
    expect((await hbase.rows(table)).a['f:n']).toBe('last');
  });

  test('after a major compaction, only a put that was under way undoes a deletion, unless the family keeps those', async () => {
    const keeping = { 'hbase.hstore.time.to.purge.deletes': '86400000' };
    const tables = await Promise.all([{}, keeping, {}].map((f) => hbase.newTable({ f })));
    const [plain, kept, paused] = tables;
    const wakes = [await overtaken(plain, isPut), await overtaken(kept, isPut)];
    // This one is held before its second request, which it has not sent yet.
    const { state, sink } = changesTo(paused);
    const { url, held, release } = await holding(isPut);
    const rows = [put('changed', 'long'.padEnd(2 ** 21)), ...EARLIER];
    const late = state.process({ sink: sink({ url }) }).write(1, rows, { crash: true });
    await held;
    await state.run({ 1: rows, 2: LATER });

    await hbase.compact(...tables);
    shiftClock(5000);
    release();
    await Promise.all([late, ...wakes.map((wake) => wake())]);
    await state.run({ 1: rows });
    expect(await hbase.rows(kept)).toEqual(AFTER);
    expect(await hbase.rows(paused)).toEqual(AFTER);
    // The limit that the manual states. It also proves that the compaction has dropped the deletion.
    expect(await hbase.rows(plain)).toEqual({ ...AFTER, deleted: { 'f:n': '1' } });
  });
});
