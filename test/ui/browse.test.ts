import { join } from 'node:path';
import fc from 'fast-check';
import { defineSource, pipeline, count, sliding, start } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { openReader } from '../../src/stores/open-store.ts';
import { pageWithin } from '../../src/stores/read-limits.ts';
import { pageOfEntries } from '../../src/ui/browse.ts';
import { backwards } from '../../src/ui/letter-pages.ts';
import { rowsOf } from '../../src/inspect/stored.ts';
import { tempDir } from '../support/files.ts';

const LARGE = 'x'.repeat(1.5 * 2 ** 20);
const text = fc.string({ unit: fc.constantFrom(...'a1 "[\\\n\uffee😀'), maxLength: 3 });

test('the pages of a search hold each matching entry once', async () => {
  const key = fc.oneof(text, fc.nat(120), fc.tuple(text, fc.nat(2)));
  const keys = [
    ...new Map(fc.sample(key, { seed: 1, numRuns: 60 }).map((one) => [JSON.stringify(one), one])).values(),
  ];
  const source = defineSource({
    partitions: () => ['all'],
    read: (_, done) => ({ rows: done ? [] : keys, position: true }),
  });
  const state = join(tempDir(), 's.db');
  // Three open windows for each key, so that a page may end in the middle of one.
  const windows = pipeline('p', (p) => {
    const timed = p.source('in', source).eventTime(() => 0, { lag: 0 });
    timed
      .groupBy((one) => one)
      .window(sliding('3s', '1s'))
      .aggregate('w', count());
  });
  await (
    await start(windows, { state, onNotice() {} })
  ).done;
  const reader = await openReader(state);
  onTestFinished(() => reader.close());

  await fc.assert(
    fc.asyncProperty(
      text.map((all) => [...all].slice(0, 2).join('')),
      fc.integer({ min: 1, max: 20 }),
      async (prefix, limit) => {
        const found: string[] = [];
        for (let after: string | undefined, more = true; more;) {
          const { entries, next } = await pageOfEntries((options) => rowsOf(reader, 'w', options), {
            prefix,
            after,
            limit,
          });
          expect(entries.length).toBeLessThan(limit + 3);
          expect(entries.length > 0 || after === undefined).toBe(true);
          found.push(...entries.map(({ key, start }) => `${JSON.stringify(key)} ${start}`));
          [after, more] = [next ?? undefined, next !== null];
        }
        const wanted = keys
          .filter(
            (one) => String([one].flat()[0]).startsWith(prefix) || JSON.stringify(one).startsWith(prefix),
          )
          .flatMap((one) => [-2000, -1000, 0].map((start) => `${JSON.stringify(one)} ${start}`));
        expect(found.sort()).toEqual(wanted.sort());
      },
    ),
    { seed: 1, numRuns: 80 },
  );
});

test('dead letters come newest first, in few reads, whatever gaps their ids have', async () => {
  const gaps = fc.array(
    fc.oneof(
      { weight: 5, arbitrary: fc.constant(1) },
      { weight: 1, arbitrary: fc.integer({ min: 1, max: 1e9 }) },
    ),
    { size: 'medium' },
  );
  await fc.assert(
    fc.asyncProperty(gaps, fc.integer({ min: 1, max: 12 }), async (steps, limit) => {
      let last = 0;
      const ids = steps.map((step) => (last += step));
      let reads = 0;
      const reader: any = {
        async letters({ afterId, limit, bytesMax }) {
          reads++;
          const later = ids.filter((id) => id > afterId).slice(0, limit);
          return pageWithin(
            later.map((id) => ({ id, row: id % 7 === 0 ? LARGE : 'null' })),
            ({ row }) => row,
            bytesMax,
          );
        },
      };
      const found: number[] = [];
      for (let upToId = last; found.length < ids.length; upToId = found.at(-1)! - 1, reads = 0) {
        const page: number[] = [];
        for await (const letters of backwards(reader, 0, upToId, limit + 1))
          if (page.push(...letters.map(({ id }) => id)) > limit) break;
        expect(reads).toBeLessThan(100 * (limit + 1));
        expect(page).not.toEqual([]);
        found.push(...page.slice(0, limit));
      }
      expect(found).toEqual(ids.toReversed());
    }),
    { seed: 1, numRuns: 50 },
  );
});
