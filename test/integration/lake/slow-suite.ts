// What is too slow for `npm test`, on each kind of target.
import { writeFiles } from 'leister';
import { expect, test } from 'vitest';
import { finishedIn, range, rowsIn, runOf, type Folder } from '../../connectors/lake/support.ts';
import { killLake } from '../../soak/lake/kills.mjs';

export function slowSuite(newFolder: () => Folder) {
  test('a segment and a file of 20 MB, which is three parts on S3, arrive whole', async () => {
    const folder = newFolder();
    const rows = range(2000).map((n) => `${n} é`.padEnd(10_000, String(n)));
    await runOf(writeFiles(folder.url, { format: 'jsonl' }), [rows]);
    expect(await finishedIn(folder)).toHaveLength(1);
    expect((await rowsIn(folder)).join() === rows.join()).toBe(true);
  });

  test('after two kills, DuckDB finds each row once in each format', async () => {
    expect(await killLake(newFolder(), { seed: 1, kills: 2 })).toMatchObject({ kills: 2, rows: 1800 });
  });
}
