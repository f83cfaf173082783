import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { readCsv, readJsonl, readLines } from '../../../src/connectors/files/index.ts';
import type { Partition } from '../../../src/contracts/source.ts';
import { tempDir } from '../../support/files.ts';
import { folder, numbered, text } from './folder.ts';
import { fileWith, readAll, reader } from './harness.ts';

describe.each([
  ['app.log', {}],
  ['app.log*', {}],
  ['app.log*', { sequence: 'mtime' }],
] as const)('reading %s %j', (pattern, options) => {
  test('rotation by rename gives each line once', async () => {
    const { write, append, move, rows } = folder(pattern, options);
    write('app.log', 'a\n');
    expect(await rows()).toEqual(['a']);
    append('app.log', 'b\n');
    move('app.log', 'app.log.1');
    write('app.log', 'c\n');
    expect((await rows()).sort()).toEqual(['b', 'c']);
    append('app.log.1', 'late\n');
    expect(await rows()).toEqual(['late']);
    expect(await rows()).toEqual([]);
  });

  test('a new log that starts like the rotated one is read whole', async () => {
    const { write, move, rows } = folder(pattern, options);
    write('app.log', 'started\n');
    await rows();
    move('app.log', 'app.log.1');
    write('app.log', 'started\nb\n');
    expect(await rows()).toEqual(['started', 'b']);
  });

  test('rotation by copy and truncate gives each line once, even when seen halfway', async () => {
    const { write, append, copy, rows } = folder(pattern, options);
    write('app.log', 'a\n');
    await rows();
    append('app.log', 'b\n');
    copy('app.log', 'app.log.1');
    expect(await rows()).toEqual(['b']);
    write('app.log', 'c\n');
    expect(await rows()).toEqual(['c']);
  });

  test('a copy that lacks the last lines read is not read again', async () => {
    const { write, append, copy, rows } = folder(pattern, options);
    write('app.log', text(numbered(0, 500)));
    copy('app.log', 'app.log.1');
    append('app.log', 'between\n');
    expect(await rows()).toEqual([...numbered(0, 500), 'between']);
    write('app.log', 'c\n');
    expect(await rows()).toEqual(['c']);
  });

  test('a log that is compressed as it rotates is finished from the archive', async () => {
    const { write, move, remove, rows } = folder(pattern, options);
    write('app.log', text(numbered(0, 300)));
    await rows();
    move('app.log', 'app.log.1');
    write('app.log.1.gz', gzipSync(text(numbered(0, 400))));
    expect(await rows()).toEqual([]);
    remove('app.log.1');
    write('app.log', 'c\n');
    expect((await rows()).sort()).toEqual(['c', ...numbered(300, 400)]);
    move('app.log.1.gz', 'app.log.2.gz');
    expect(await rows()).toEqual([]);
  });

  test('a file overwritten in place does not inherit the offset through a shared first line', async () => {
    const { write, run } = folder(pattern, options);
    write('app.log', 'k\na\n');
    await run();
    write('app.log', 'k\nb\nc\n');
    expect(await run()).toMatchObject({
      rows: ['k', 'b', 'c'],
      notices: [expect.stringMatching(/replaced.*count again/)],
    });
  });

  test('a file saved again with more lines gives only those', async () => {
    const { write, move, rows } = folder(pattern, options);
    write('app.log', 'a\n');
    await rows();
    write('new', 'a\nb\n');
    move('new', 'app.log');
    expect(await rows()).toEqual(['b']);
  });

  test('following outlasts a file that is absent, deleted and made again', async () => {
    const { write, remove, rows } = folder(pattern, options);
    expect(await rows({ follow: true })).toEqual([]);
    write('app.log', 'a\n');
    expect(await rows({ follow: true })).toEqual(['a']);
    remove('app.log');
    expect(await rows({ follow: true })).toEqual([]);
    write('app.log', 'b\n');
    expect(await rows({ follow: true })).toEqual(['b']);
  });
});

test('an edit among the lines already read stops the run, unless rereading is asked for', async () => {
  const { at, write, rows, positions } = folder('a.txt');
  write('a.txt', text(numbered(0, 500)));
  await rows();
  const edited = numbered(0, 500).toSpliced(300, 1);
  write('a.txt', text(edited));
  await expect(rows()).rejects.toMatchObject({ code: 'INPUT_EDITED' });
  expect(await reader(() => readLines(at('a.txt'), { edited: 'reread' }), positions).rows()).toEqual(edited);
});

test('following waits while a longer version is copied over the file', async () => {
  const { write, append, rows } = folder('a.txt');
  write('a.txt', text(numbered(0, 500)));
  await rows();
  write('a.txt', text(numbered(0, 300)));
  expect(await rows({ follow: true })).toEqual([]);
  append('a.txt', text(numbered(300, 501)));
  expect(await rows({ follow: true })).toEqual(['line 500']);
});

test('a plain path says when a rotated file was missed, and a glob then reads only that', async () => {
  const { at, write, move, age, run, positions } = folder('app.log');
  write('app.log', 'a\n');
  await run();
  move('app.log', 'app.log.2');
  age('app.log.2', 100);
  write('app.log.1', 'b\n');
  write('app.log', 'c\n');
  expect(await run()).toMatchObject({
    rows: ['c'],
    notices: [expect.stringMatching(/app\.log\.1 was rotated away/)],
  });
  expect(await reader(() => readLines(at('app.log*')), positions).rows()).toEqual(['b']);
});

test('changing between a path, a glob and a sequence reads nothing twice', async () => {
  const { at, append, positions } = folder('');
  const sources = [
    readLines(at('a.txt')),
    readLines(at('*.txt')),
    readLines(at('*.txt'), { sequence: 'name' }),
  ];
  for (let i = 0; i < 7; i++) {
    append('a.txt', `${i}\n`);
    expect(await reader(() => sources[i % 3]!, positions).rows()).toEqual([`${i}`]);
  }
});

test('another path under the same state is a new file, and the first is remembered', async () => {
  const { at, write, append, rows, positions } = folder('a.txt');
  write('a.txt', 'a\n');
  write('b.txt', 'b\n');
  await rows();
  append('a.txt', 'more\n');
  expect(await reader(() => readLines(at('b.txt')), positions).rows()).toEqual(['b']);
  expect(await rows()).toEqual(['more']);
});

test('files with equal content are each read, and a link to one is not', async () => {
  const { at, write, rows } = folder('*.txt');
  write('a.txt', 'x\n');
  write('b.txt', 'x\n');
  fs.symlinkSync(at('b.txt'), at('current.txt'));
  expect(await rows()).toEqual(['x', 'x']);
  write('c.txt', 'x\n');
  expect(await rows()).toEqual(['x']);
});

test('a file moved to another folder as a copy is not read twice', async () => {
  const { at, write, copy, remove, rows } = folder('**/*.txt');
  write('a.txt', 'a\n');
  await rows();
  fs.mkdirSync(at('done'));
  copy('a.txt', 'done/a.txt');
  remove('a.txt');
  expect(await rows()).toEqual([]);
});

test('a read that finds the file rotated since the listing takes nothing from the new one', async () => {
  const { at, write, append, rows, positions } = folder('app.log');
  write('app.log', 'a\n');
  await rows();
  append('app.log', 'b\n');
  const source = readLines(at('app.log'));
  const context = { pipeline: 'p', name: 's', follow: true, notice() {} };
  const [{ id, hint }] = (await source.partitions({ ...context, positions })) as [Partition];
  write('app.log', 'x\ny\n');
  expect((await source.read(id, positions.get(id), 10, { ...context, hint })).rows).toEqual([]);
  expect(await rows()).toEqual(['x', 'y']);
});

test('the zeros that truncation leaves under a writer are skipped', async () => {
  const { rows, notices } = await readAll(readLines(fileWith(`${'\0'.repeat(50_001)}a\n`)));
  expect(rows).toEqual(['a']);
  expect(notices).toEqual([expect.stringMatching(/zero bytes/)]);
});

describe('a last line without a line end', () => {
  test('waits when following', async () => {
    const { write, append, rows } = folder('a.txt');
    write('a.txt', 'a\nb');
    expect(await rows({ follow: true })).toEqual(['a']);
    append('a.txt', 'c\n');
    expect(await rows({ follow: true })).toEqual(['bc']);
  });

  test('is taken by a plain run, and its continuation is a dead letter', async () => {
    const { at, write, append, rows, run } = folder('a.txt');
    write('a.txt', 'a\nb');
    expect(await rows()).toEqual(['a', 'b']);
    append('a.txt', 'c\nd');
    expect(await run()).toMatchObject({
      rows: ['d'],
      unreadable: [{ origin: `${at('a.txt')}:2`, text: 'c' }],
    });
    append('a.txt', '\r');
    expect(await rows()).toEqual([]);
    append('a.txt', '\ne\n');
    expect(await run()).toMatchObject({ rows: ['e'], origins: [`${at('a.txt')}:4`], unreadable: [] });
  });

  test('waits for its rest if it is half a JSON value', async () => {
    const path = fileWith('{"n":1}\n{"n":');
    const { run } = reader(() => readJsonl(path));
    expect(await run()).toMatchObject({
      rows: [{ n: 1 }],
      unreadable: [],
      notices: [expect.stringMatching(/:2 is incomplete/)],
    });
    fs.appendFileSync(path, '2}');
    expect(await run()).toMatchObject({ rows: [{ n: 2 }], unreadable: [] });
  });

  test('waits in a live log that sorts before its rotations', async () => {
    const { write, rows } = folder('app.log*', { sequence: 'name' });
    write('app.log.1', 'a\n');
    write('app.log', 'b');
    expect(await rows({ follow: true })).toEqual(['a']);
  });

  test('is complete once its file has been rotated and is quiet', async () => {
    const { write, move, age, rows } = folder('app.log*');
    write('app.log', 'a\nb');
    await rows({ follow: true });
    move('app.log', 'app.log.1');
    write('app.log', '');
    age('app.log.1', 60);
    expect(await rows({ follow: true })).toEqual(['b']);
  });
});

test('a sequence is one partition, in order of name or time', async () => {
  const { at, write, age, rows, positions } = folder('day-*', { sequence: 'name' });
  for (const day of [10, 9, 1]) write(`day-${day}`, `${day}a\n${day}b`);
  for (const day of [10, 9, 1]) age(`day-${day}`, 60);
  expect(await rows({ follow: true, limit: 1, restart: true })).toEqual(['1a', '1b', '9a', '9b', '10a']);
  const context = { pipeline: 'p', name: 's', follow: true, positions, notice() {} };
  expect(await readLines(at('day-*'), { sequence: 'name' }).partitions(context)).toHaveLength(1);
  for (const day of [10, 9, 1]) age(`day-${day}`, day);
  expect((await readAll(readLines(at('day-*'), { sequence: 'mtime' }))).rows).toEqual([
    '10a',
    '10b',
    '9a',
    '9b',
    '1a',
    '1b',
  ]);
});

test('names with spaces, accents and brackets are found', async () => {
  const dir = join(tempDir(), 'données [old] (1)');
  fs.mkdirSync(dir);
  fs.writeFileSync(join(dir, 'año [2] (1).txt'), 'a\n');
  for (const name of ['año [2] (1).txt', '*.txt', '* (1).txt']) {
    const { origins } = await readAll(readLines(join(dir, name)));
    expect(origins.map((origin) => basename(origin))).toEqual(['año [2] (1).txt:1']);
  }
});

test('a missing input, a folder and a wrong option are each named', async () => {
  const dir = tempDir();
  await expect(readAll(readLines(join(dir, 'none.txt')))).rejects.toThrow(/none\.txt does not exist/);
  await expect(readAll(readLines(join(dir, '*.txt')))).rejects.toThrow(/no file matches/);
  await expect(readAll(readLines(dir))).rejects.toThrow(/is a folder/);
  await expect(readAll(readLines(dir, { sequence: 'date' as 'name' }))).rejects.toThrow(/'name' or 'mtime'/);
  await expect(readAll(readLines(dir, { encodng: 'x' } as object))).rejects.toThrow(/no option "encodng"/);
  await expect(readAll(readLines(dir, { encoding: 'x' }))).rejects.toThrow(/not supported/);
});

test('a folder that is emptied after reading is no error', async () => {
  const { write, remove, rows } = folder('*.txt');
  write('a.txt', 'a\n');
  await rows();
  remove('a.txt');
  expect(await rows()).toEqual([]);
});

describe.each([
  ['readCsv', readCsv, 0],
  ['readLines', readLines, 1],
] as const)('a file that %s has read, saved again whole', (_name, read, headers) => {
  const old = 'k,v\n"é",1.50\nb,2\nc,3\n';
  async function savedAs(content: string | Buffer) {
    const path = fileWith(old);
    const { rows, positions } = reader<unknown>(() => read(path));
    await rows({ limit: 1, restart: true });
    fs.writeFileSync(path, content);
    return { rows, reread: reader<unknown>(() => read(path, { edited: 'reread' }), positions).rows };
  }

  test.each([
    ['by a spreadsheet', '\ufeffk,v\r\né,1.5\r\nb,2\r\nc,3\r\nd,4\r\n', 4],
    ['as UTF-16', Buffer.from(`\ufeff${old}`, 'utf16le'), 3],
    ['with a cell corrected', old.replace('1.50', '7'), 3],
    ['with a row inserted', old.replace('\n', '\nz,9\n'), 4],
  ])('%s stops the run', async (_how, content, count) => {
    const { rows, reread } = await savedAs(content);
    await expect(rows()).rejects.toThrow(/count rows twice.*reset: \['input'\].*edited: 'reread'/);
    expect(await reread()).toHaveLength(count + headers);
  });

  test('with other rows under the same header is read whole', async () => {
    const { rows } = await savedAs('k,v\nx,1\nb,2\ny,3\nz,4\n');
    expect(await rows()).toHaveLength(4 + headers);
  });
});
