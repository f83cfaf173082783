// What a task has spilled, over a real store, against one sorted list.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Overlay } from '../../../src/batch/spill/overlay.ts';
import { openScratch } from '../../../src/io/scratch-file.ts';
import { openSqliteStore } from '../../../src/stores/sqlite/store.ts';
import { tempDir } from '../../support/files.ts';

const KEYS = ['"a"', '"é"', '1', '10'];
const SUBKEYS = ['', 'a', 'a b', 'b', 'c\uffff', 'c😀', 'd', 'e', 'f'];
const byBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

const value = fc.constantFrom(null, null, 7, '"x"', JSON.stringify('long'.repeat(500)));
const change = fc.record({ key: fc.constantFrom(...KEYS), subkey: fc.constantFrom(...SUBKEYS), value });
const lot = fc.uniqueArray(change, {
  selector: ({ key, subkey }) => key + subkey,
  size: 'max',
  maxLength: 20,
});

/** Each change is also a timer, at a time that its subkey gives. */
const timerOf = ({ key, subkey, value }) => ({
  time: subkey.length - 1,
  phase: 1 as const,
  key,
  id: subkey,
  value: typeof value === 'string' ? value : null,
});
const writesOf = (changes) => {
  const none = changes.map(() => null);
  const details = { subkeys: changes.map(({ subkey }) => subkey), shown: none, starts: none, ends: none };
  const [set, deleted] = [true, false].map((is) =>
    changes.filter((one) => (one.value !== null) === is).map(timerOf),
  );
  return {
    entries: [
      { name: 's', keys: changes.map(({ key }) => key), values: changes.map((one) => one.value), details },
    ],
    timers: [{ name: 's', clock: 'event' as const, set, deleted }],
  };
};

test('reads see the newest write, and its pieces leave the store the same', async () => {
  const store = openSqliteStore(join(tempDir(), 's.db'), { sync: false });
  onTestFinished(() => store.close());
  const lots = fc.oneof(fc.array(lot, { minLength: 1 }), fc.array(lot, { minLength: 70, maxLength: 80 }));

  await fc.assert(
    fc.asyncProperty(lots, fc.integer({ min: 1, max: 5 }), async ([stored, ...spilled], limit) => {
      await store.alter({ pipeline: 'p', reset: ['s'], declare: [{ name: 's', kind: 'any', detail: '' }] });
      const head = (await store.recover('me', true))!;
      let { txid } = head;
      const commit = async (writes) => {
        const handles = await Promise.all(writes.map((one) => store.stage(head, one)));
        const rest = { sequence: 1, timeMs: 0, rows: 0, more: false, due: false };
        await store.commit({ ...head, ...rest, txid: ++txid, handles });
      };
      await commit([writesOf(stored)]);
      const scratch = openScratch();
      const overlay = new Overlay({ env: { store }, scratch, pulse() {}, yieldThread() {} } as any, 's');
      for (const changes of spilled) await overlay.add(writesOf(changes));

      const latest = new Map([stored, ...spilled].flat().map((one) => [`${one.key}\n${one.subkey}`, one]));
      const live = [...latest]
        .sort(([a], [b]) => byBytes(a, b))
        .flatMap(([, one]) => (one.value === null ? [] : one));
      async function check(reads) {
        for (const key of KEYS) {
          const values = SUBKEYS.map((subkey) => latest.get(`${key}\n${subkey}`)?.value ?? null);
          expect(
            await reads.readEntries(
              's',
              SUBKEYS.map(() => key),
              SUBKEYS,
            ),
          ).toEqual(values);
          const inRange = live.filter((one) => one.key === key && one.subkey >= 'a' && one.subkey < 'f');
          const ranges = [limit, Infinity].map((most) => ({ key, from: 'a', to: 'f', limit: most }));
          const pairs = inRange.map((one) => [one.subkey, one.value]);
          expect(await reads.readRanges('s', ranges)).toEqual([pairs.slice(0, limit), pairs]);
        }
        const timers: any[] = [];
        for (let page; !page || page.length === limit; timers.push(...page))
          page = await reads.readTimers('s', 'event', { after: timers.at(-1), limit, task: 0, tasks: 1 });
        expect(timers).toEqual(live.map(timerOf).sort((a, b) => a.time - b.time));
      }
      await check(overlay);
      const pieces = [...overlay.entries(1000)].map((piece) => ({ entries: [piece] }));
      await commit([...pieces, ...[...overlay.timers(1000)].map((piece) => ({ timers: [piece] }))]);
      scratch.close();
      await check(store);
    }),
    { seed: 1, numRuns: 25 },
  );
});

test('a temporary folder that cannot be used is named', () => {
  const { TMPDIR } = process.env;
  process.env.TMPDIR = join(tempDir(), 'missing');
  try {
    expect(() => openScratch().put('text')).toThrow(/could not be kept in .*missing.*set TMPDIR/);
  } finally {
    if (TMPDIR === undefined) delete process.env.TMPDIR;
    else process.env.TMPDIR = TMPDIR;
  }
});
