// What a rebuild reads of files is compared with what the first reading gave.
import * as fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCsv, readJsonl, readLines } from '../../../src/connectors/files/index.ts';
import { readParquet } from '../../../src/parquet.ts';
import { gone, readWhole } from '../../support/replay.ts';
import { folder, numbered, text } from './folder.ts';
import { fileWith, reader } from './harness.ts';
import { field, made } from './parquet/files.ts';

type Read = Pick<ReturnType<typeof reader>, 'replay' | 'committed'>;

async function expectSame({ replay, committed }: Read) {
  for (const limit of [1, 1000]) expect(await readWhole(await replay(), limit)).toEqual(committed);
}

test('files that have grown, and new ones, give only what was committed', async () => {
  const logs = folder('*.log');
  logs.write('a.log', text(numbered(0, 300)));
  logs.write('b.log', text(numbered(300, 310)));
  logs.write('empty.log', '');
  await logs.run({ limit: 7, reads: 20 });
  logs.append('a.log', text(numbered(400, 410)));
  logs.write('c.log', 'new\n');
  expect([...logs.committed.values()].flatMap(({ rows }) => rows).length).toBeLessThan(300);
  await expectSame(logs);
});

const ACTIONS = [
  'write',
  'write',
  'write half',
  'write late',
  'rotate',
  'copy',
  'pack',
  'run',
  'run',
  'run a little',
];

test.each([
  ['app.log', undefined],
  ['app.log*', undefined],
  ['app.log*', 'mtime'],
] as const)(
  '%s by %s is read again alike through any rotations',
  async (pattern, sequence) => {
    const property = fc.asyncProperty(
      fc.array(fc.constantFrom(...ACTIONS), { minLength: 8, maxLength: 24 }),
      async (actions) => {
        const logs = folder(pattern, { sequence });
        let [line, rotations] = [0, 0];
        const lines = () => text(numbered(line, (line += 3)).map((one) => `${one} of this log`));
        const exists = (name: string) => fs.existsSync(logs.at(name));
        logs.write('app.log', lines());
        for (const action of ['run', ...actions]) {
          const old = `app.log.${rotations}`;
          if (action === 'write') logs.append('app.log', lines());
          if (action === 'write half') logs.append('app.log', `half ${line++}`);
          if (action === 'write late' && exists(old)) logs.append(old, lines());
          if (action === 'rotate' || action === 'copy') {
            logs[action === 'copy' ? 'copy' : 'move']('app.log', `app.log.${++rotations}`);
            logs.write('app.log', lines());
          }
          if (action === 'pack' && exists(old)) {
            logs.write(`${old}.gz`, gzipSync(fs.readFileSync(logs.at(old))));
            logs.remove(old);
          }
          if (!action.startsWith('run')) continue;
          // A sequence would wait for files that are this young.
          fs.readdirSync(logs.at(''))
            .sort()
            .forEach((name, i) => logs.age(name, i === 0 ? 60 : 600 - i));
          await logs.run({ limit: 2, reads: action === 'run' ? Infinity : 2 });
        }
        // An origin has the name under which its file was first read.
        const bare = (logs: Read['committed']) =>
          [...logs]
            .map(([id, { rows, origins, unreadable }]) => ({
              id,
              rows,
              lines: origins.map((origin) => origin.split(':').at(-1)),
              unreadable: unreadable.map(({ text }) => text),
            }))
            .sort((a, b) => a.id.localeCompare(b.id));
        expect(bare(await readWhole(await logs.replay(), 2))).toEqual(bare(logs.committed));
        expect(logs.replayNotices).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 12) });
  },
  200_000,
);

test('a rotated file keeps the origins that it had', async () => {
  const logs = folder('app.log');
  logs.write('app.log', text(numbered(0, 20)));
  await logs.run();
  logs.write('app.log.1.gz', gzipSync(text(numbered(0, 25))));
  logs.remove('app.log');
  await expectSame(logs);
});

const WHOLE = text(numbered(0, 1000));

test.each([
  ['deleted', undefined, /"input".*app\.log has been deleted.*1000 lines/],
  ['cut', WHOLE.slice(0, 5000), /app\.log has been cut short/],
  ['emptied', '', /app\.log has been emptied/],
  ['edited in length', WHOLE.replace('line 500', 'line 5'), /app\.log has been/],
])('a file that was %s is refused before anything is read', async (_, content, cause) => {
  const logs = folder('app.log');
  logs.write('app.log', WHOLE);
  await logs.run();
  if (content === undefined) logs.remove('app.log');
  else logs.write('app.log', content);
  await expect(logs.replay()).rejects.toMatchObject(gone(cause));
});

test('one changed digit in the middle of a file is refused before its end', async () => {
  const logs = folder('app.log');
  logs.write('app.log', WHOLE);
  await logs.run({ limit: 100 });
  logs.write('app.log', WHOLE.replace('line 500', 'line 900'));
  await expect(readWhole(await logs.replay())).rejects.toMatchObject(
    gone(/partition.*app\.log has been edited/),
  );
});

test.each([undefined, 'name'] as const)(
  'a file that was forgotten is missed, with sequence %s',
  async (sequence) => {
    const logs = folder('*.log', { sequence, forgetAfter: 1 });
    for (const name of ['a', 'b']) logs.write(`${name}.log`, `${name}\n`);
    await logs.run();
    logs.remove('a.log');
    await expect
      .poll(async () => (await logs.run(), JSON.stringify([...logs.positions.values()])), { interval: 2 })
      .not.toContain('a.log');
    await expect(logs.replay().then(readWhole)).rejects.toMatchObject(
      gone(/no longer lists|1 of the 2 rows/),
    );
  },
);

test('a file that is rotated while it is read again is followed', async () => {
  const logs = folder('app.log');
  logs.write('app.log', WHOLE);
  await logs.run();
  const replay = await logs.replay();
  logs.move('app.log', 'app.log.1');
  logs.write('app.log', 'other\n');
  expect(await readWhole(replay)).toEqual(logs.committed);
});

test('cursors without marks or sums are read again in the order of their files, with a notice', async () => {
  const logs = folder('*.log', { sequence: 'name' });
  for (const name of ['a', 'b', 'c']) logs.write(`${name}.log`, `${name}\n`);
  await logs.run();
  for (const { files } of logs.positions.values() as Iterable<any>) {
    for (const cursor of files) cursor.marks = cursor.sum = undefined;
  }
  await expectSame(logs);
  expect(logs.replayNotices[0]).toMatch(/does not record every turn/);
});

const columns = { name: 'string', amount: 'number' } as const;

test.each([
  ['a line that was taken and went on', 'in.txt', readLines, ['a\nb', 'c\nd\n', 'e']],
  ['CRLF cut in two', 'in.txt', readLines, ['a\r', '\nb\r\n', 'c\r\n']],
  ['UTF-16', 'in.txt', readLines, ['\ufeffa\nb\n', 'c\n', 'd\n'].map((part) => Buffer.from(part, 'utf16le'))],
  ['unreadable lines at the end', 'in.jsonl', readJsonl, ['1\nno\n2\nnor\n\n', 'never\n3\n']],
  ['an array of numbers', 'in.json', readJsonl, ['[1,22,', '333,', '4]']],
  ['an array on many lines', 'in.json', readJsonl, ['[\n{"a":1},\n{"a":x},\n', '{"a":3}\n]']],
  [
    'a title above a header',
    'in.csv',
    readCsv,
    ['Report\n\nname;n\na;1\nb;2\n', 'c;3\n', 'd,e,f,g\n'.repeat(9)],
  ],
  ['a header alone', 'in.csv', (path: string) => readCsv(path, { columns }), ['name,amount\n', 'a,1\n']],
  ['a quote that was closed too late', 'in.csv', readCsv, ['name,n\nz,0\n"a\n', 'b",1\n', 'c,2\n']],
])('%s comes out as it did', async (_, name, make, parts) => {
  const path = fileWith('', name);
  const read = reader<unknown>(() => make(path));
  for (const [i, part] of parts.entries()) {
    fs.appendFileSync(path, part);
    if (i < parts.length - 1) await read.run();
  }
  expect(read.committed.size).toBe(1);
  await expectSame(read);
});

test('a file that gave no row is not missed', async () => {
  const path = fileWith('name,amount\n', 'in.csv');
  const read = reader(() => readCsv(path, { columns }));
  await read.run();
  fs.writeFileSync(path, 'amount,name\n1,a\n');
  expect(await read.rows()).toEqual([{ name: 'a', amount: 1 }]);
  await expectSame(read);
});

test('a decimal mark that rows beyond the commit had decided stays decided', async () => {
  const path = fileWith('name;amount\na;1.234\nb;5,5\n', 'in.csv');
  const read = reader(() => readCsv(path, { columns }));
  expect(await read.rows({ limit: 1, reads: 2 })).toEqual([{ name: 'a', amount: 1234 }]);
  await expectSame(read);
});

test('Parquet is read up to the committed row, and refused once replaced', async () => {
  const ids = (id: number[]) => made([field('id', 'INT32')], { id });
  const path = fileWith(ids([1, 2, 3, 4, 5]), 'in.parquet');
  const read = reader(() => readParquet(path));
  expect(await read.rows({ limit: 3, reads: 1 })).toHaveLength(3);
  await expectSame(read);
  fs.writeFileSync(path, ids([1, 2, 9, 4, 5]));
  await expect(read.replay()).rejects.toMatchObject(gone(/in\.parquet has been/));
});
