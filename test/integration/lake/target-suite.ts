// What `writeFiles` does alike on each kind of target.
import { posix } from 'node:path';
import { writeFiles } from 'leister';
import { describe, expect, test } from 'vitest';
import { parseJsonl } from '../../support/files.ts';
import { sinkConformance } from '../../connectors/sink-conformance.ts';
import {
  contextOf,
  finishedIn,
  harnessOf,
  newState,
  opened,
  range,
  rowsIn,
  runOf,
  stagedIn,
  textsIn,
  type Folder,
} from '../../connectors/lake/support.ts';

const FOLDERS: [value: unknown, folder: string][] = [
  ['2024-03-01', 'k=2024-03-01'],
  [null, 'k=__HIVE_DEFAULT_PARTITION__'],
  [undefined, 'k=__HIVE_DEFAULT_PARTITION__'],
  ['', 'k=__HIVE_DEFAULT_PARTITION__'],
  ['..', 'k=..'],
  ['../../up', 'k=..%2F..%2Fup'],
  ['/root\\', 'k=%2Froot%5C'],
  ['%2F', 'k=%252F'],
  ['a b+c;d&e,f@g', 'k=a b+c;d&e,f@g'],
  ['"#\'*:=?[]^{}', 'k=%22%23%27%2A%3A%3D%3F%5B%5D%5E%7B}'],
  ['\0\t\n\r\x7f', 'k=%00%09%0A%0D%7F'],
  ['é😀\u2028', 'k=é😀\u2028'],
  ['half\ud83d', 'k=half\ufffd'],
  ['Case', 'k=Case'],
  ['case', 'k=case'],
  ['é'.repeat(126), `k=${'é'.repeat(126)}`],
  [-1.5, 'k=-1.5'],
  [2n ** 64n, 'k=18446744073709551616'],
  [false, 'k=false'],
  [new Date(0), 'k=1970-01-01T00%3A00%3A00.000Z'],
];

export function targetSuite(name: string, newFolder: () => Folder) {
  sinkConformance(`writeFiles on ${name}`, harnessOf(newFolder));

  describe(`writeFiles on ${name}`, () => {
    test('a value is escaped as Hive does it, and no two files share a name', async () => {
      const folder = newFolder();
      const state = newState();
      const partitionBy = (i: number) => ({ k: FOLDERS[i][0] as string });
      await runOf(writeFiles(folder.url, { format: 'jsonl', partitionBy }), [range(FOLDERS.length)], state);
      const texts = await textsIn(folder);
      const places = texts.flatMap(([name, text]) => parseJsonl(text).map((i) => [i, posix.dirname(name)]));
      expect(places.sort(([a], [b]) => a - b)).toEqual(FOLDERS.map(([, folder], i) => [i, folder]));
      expect(new Set(texts.map(([name]) => posix.basename(name))).size).toBe(texts.length);
      expect(state.notices).toEqual([]);
    });

    test('deliveries wait out of sight, and then make one file for each partition', async () => {
      const folder = newFolder();
      const partitionBy = (n: number) => ({ odd: n % 2, '_a/b': 'c' });
      const run = await opened(writeFiles(folder.url, { format: 'jsonl', partitionBy }));
      await run.write(...range(20).map((n) => [n]));
      expect(
        (await folder.list()).filter((name) => !/^\.leister\/\w+\/(owner|\d+\.rows)$/.test(name)),
      ).toEqual([]);
      await run.end();
      expect((await textsIn(folder)).map(([name, text]) => [posix.dirname(name), parseJsonl(text)])).toEqual(
        [0, 1].map((odd) => [`odd=${odd}/%5Fa%2Fb=c`, range(10).map((n) => 2 * n + odd)]),
      );
      expect(await folder.list('.leister/')).toHaveLength(2);
    });

    test('a roll that fails after some of its files goes on with the others, whatever rollAtMb is then', async () => {
      const folder = newFolder();
      const state = newState();
      const format = (failAt?: number) => ({
        extension: 'jsonl',
        async load() {},
        pick: (row) => row,
        async *encode(parts) {
          for await (const rows of parts) {
            for (const row of rows) {
              if (row === failAt) throw new Error('out of ink');
              yield Buffer.from(`${row}\n`);
            }
          }
        },
      });
      const first = await opened(
        writeFiles(folder.url, { format: format(117), rollAtMb: 20 / 2 ** 20 }),
        state,
      );
      await expect(first.write(range(20, 100))).rejects.toThrow(/^out of ink$/);
      const before = await textsIn(folder);
      expect(before).toHaveLength(3);
      await runOf(writeFiles(folder.url, { format: format() }), [], state);
      expect((await textsIn(folder)).slice(0, 3)).toEqual(before);
      expect(await rowsIn(folder)).toEqual(range(20, 100));
      expect(await folder.list('.leister/')).toHaveLength(2);
    });

    test.for([0, 1, 2])(
      'the loss of staged delivery %i of 3 stops the run, until it is given up',
      async (lost) => {
        const folder = newFolder();
        const state = newState();
        const sink = () => writeFiles(folder.url, { format: 'jsonl' });
        await (await opened(sink(), state)).write([1], [2], [3]);
        await folder.remove((await stagedIn(folder))[lost]);
        await expect(opened(sink(), state)).rejects.toThrow(
          /"out" staged in .*\.leister\/\w+ are missing.*reset: \['out'\]/,
        );
        expect(await finishedIn(folder)).toEqual([]);
        for (const name of await folder.list()) await folder.remove(name);
        await runOf(sink(), [[4]], { ...state, mark: undefined });
        expect(await rowsIn(folder)).toEqual([4]);
      },
    );

    test('check writes nothing', async () => {
      const folder = newFolder();
      await writeFiles(folder.url, { format: 'csv' }).check!(contextOf(newState()));
      expect(await folder.list()).toEqual([]);
    });
  });
}
