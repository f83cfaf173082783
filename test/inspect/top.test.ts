import { join } from 'node:path';
import { defineSource, openState, pipeline, reducer, start } from 'leister';
import { expect, test } from 'vitest';
import { tempDir } from '../support/files.ts';

/** The keys are the values' places. */
async function topOf(values: unknown[], top: number) {
  const state = join(tempDir(), 'state.db');
  const source = defineSource({
    partitions: () => ['only'],
    read: (_, at) => ({ rows: at ? [] : [...values.keys()], position: 1 }),
  });
  const program = pipeline('p', (p) => {
    p.source('in', source)
      .groupBy((place) => place)
      .persistentAggregate('values', reducer({ init: 0 as unknown, reduce: (_, place) => values[place] }));
  });
  await (
    await start(program, { state })
  ).done;
  const saved = openState(state);
  const found: unknown[] = [];
  try {
    for await (const { value } of saved.entries('values', { top })) found.push(value);
    return found;
  } finally {
    await saved.close();
  }
}

test('top ranks numbers and bigints, with nulls last', async () => {
  expect(await topOf([null, 2, 10n, null, -1], 4)).toEqual([10n, 2, -1, null]);
  expect(await topOf([null, null], 1)).toEqual([null]);
});

test.for<[string, unknown[]]>([
  ['objects', [{ n: 1 }, { n: 3 }, { n: 2 }]],
  ['text', ['9.00', '10.00']],
  ['dates', [new Date(0), new Date(1)]],
  ['booleans', [false, true]],
  ['objects behind nulls', [null, null, { n: 1 }]],
  ['too few numbers', [[5], 1]],
])('top refuses %s', async ([, values]) => {
  await expect(topOf(values, 2)).rejects.toThrow(/top ranks only numbers and bigints, but "values" holds/);
});
