import fc from 'fast-check';
import { expect, test } from 'vitest';
import { asInput, bag, partitions, type Row, run, RUNS, settings, source } from '../operators/scenario.ts';

const isEven = (row: Row) => row.time % 2 === 0;
const parts = (row: Row) => row.id.split('.');

test('map, filter, flatMap, peek and merge give what the array methods give', async () => {
  await fc.assert(
    fc.asyncProperty(partitions(), partitions(), settings, async (first, second, options) => {
      const peeked = new Set<string>();
      const { out } = await run(first, { ...options, inputs: { more: asInput(second) } }, (rows, p) =>
        rows
          .peek((row) => peeked.add(row.id))
          .merge(p.source('more', source), rows.filter(isEven))
          .flatMap(parts)
          .map(Number),
      );
      const all = [...first.flat(), ...second.flat(), ...first.flat().filter(isEven)];
      expect(bag(out)).toEqual(bag(all.flatMap(parts).map(Number)));
      expect(peeked).toEqual(new Set(first.flat().map((row) => row.id)));
    }),
    RUNS,
  );
});

test('mapAsync keeps the order of rows, however their calls finish, and retries', async () => {
  await fc.assert(
    fc.asyncProperty(
      partitions(1),
      fc.integer({ min: 1, max: 5 }),
      settings,
      async (input, concurrency, options) => {
        const tried = new Set<string>();
        const lookUp = async (row: Row) => {
          for (let turns = Math.abs(row.time * 7) % 20; turns > 0; turns--) await null;
          if (isEven(row) && !tried.has(row.id) && tried.add(row.id)) throw new Error('busy');
          return row.id;
        };
        const { out } = await run(input, { ...options, onError: 'dead-letter' }, (rows) =>
          rows.mapAsync(lookUp, { concurrency, retries: 1 }),
        );
        expect(out).toEqual(input.flat().map((row) => row.id));
      },
    ),
    RUNS,
  );
});
