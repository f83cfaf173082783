import * as fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readCsv, readLines } from '../../../src/connectors/files/index.ts';
import { folder, numbered, text } from './folder.ts';
import { reader } from './harness.ts';

afterEach(() => void vi.useRealTimers());

describe('a file that is found by its content', () => {
  test('is read to its end after a link is turned to another folder', async () => {
    const { at, write, append, remove, rows } = folder('current.log');
    for (const name of ['one', 'two']) fs.mkdirSync(at(name));
    write('one/0.log', 'a\n');
    fs.symlinkSync(at('one/0.log'), at('current.log'));
    await rows();
    append('one/0.log', 'b\n');
    write('two/0.log', 'c\n');
    remove('current.log');
    fs.symlinkSync(at('two/0.log'), at('current.log'));
    expect(await rows()).toEqual(['b', 'c']);
  });

  test('is not an output that repeats the input, nor an older log that starts alike', async () => {
    const { write, append, remove, rows, age } = folder('in.log');
    write('older.log', text([...numbered(0, 20), 'other']));
    await new Promise((resolve) => setTimeout(resolve, 20));
    write('in.log', text(numbered(0, 20)));
    await rows();
    write('out.log', text(numbered(0, 20)));
    remove('in.log');
    write('in.log', 'new\n');
    age('older.log', 0);
    expect(await rows()).toEqual(['new']);
    append('out.log', 'new\n');
    expect(await rows()).toEqual([]);
  });

  test.each([
    ['app-2024.log77.tmp', 'app-2024.log.gz'],
    ['app.log.1', 'tmp8f2k'],
  ])('counts once while %s is compressed into %s', async (from, to) => {
    const { write, remove, rows } = folder('*');
    write(from, text(numbered(0, 50)));
    expect(await rows()).toHaveLength(50);
    write(to, gzipSync(text(numbered(0, 50))));
    expect(await rows()).toEqual([]);
    remove(from);
    expect(await rows()).toEqual([]);
  });

  test.each(['b.log', 'b.log.gz', 'a-2.log', 'a.log.other'])(
    'is not %s, which has only the same content',
    async (name) => {
      const { write, rows } = folder('*');
      const lines = numbered(0, 200);
      write('a.log', text(lines));
      await rows();
      write(name, name.endsWith('.gz') ? gzipSync(text(lines)) : text(lines));
      expect(await rows()).toEqual(lines);
    },
  );

  describe.each(['a.txt~', 'a.txt.bak', 'before'])('is not the backup %s that an editor leaves', (backup) => {
    test.each([false, true])('also when the save is seen halfway: %s', async (isSeen) => {
      const { at, write, move } = folder('');
      const source = readLines(at('*.txt'));
      const { rows } = reader(() => ({ ...source, close() {} }));
      async function save(lines: string[]) {
        move('a.txt', backup);
        if (isSeen) expect(await rows()).toEqual([]);
        write('a.txt', text(lines));
        return rows();
      }
      write('a.txt', text(numbered(0, 20)));
      await rows();
      expect(await save(numbered(0, 21))).toEqual(['line 20']);
      await expect(save(['changed', ...numbered(1, 21)])).rejects.toMatchObject({ code: 'INPUT_EDITED' });
    });
  });

  test('is not read again from a short copy that lacks its last line', async () => {
    const { write, append, copy, rows } = folder('app.log*');
    write('app.log', 'a\nb\n');
    copy('app.log', 'app.log.1');
    append('app.log', 'between\n');
    expect(await rows()).toEqual(['a', 'b', 'between']);
    write('app.log', 'c\n');
    expect(await rows()).toEqual(['c']);
  });
});

describe.each([
  ['app.log*', {}],
  ['app.log*', { sequence: 'mtime' }],
] as const)('%s %j', (pattern, options) => {
  const packed = gzipSync(text(numbered(0, 9)));
  test.each([
    ['app.log.2.zst', Buffer.from('28b52ffd0458', 'hex'), /not with gzip/],
    ['app.log.2.gz', Buffer.concat([packed.subarray(0, 10), Buffer.alloc(40, 0xff)]), /damaged/],
    ['app.log.3.gz', packed.subarray(0, 11), /middle of its gzip/],
  ])('goes on past the sibling %s, and reads it once it is mended', async (name, content, cause) => {
    const { write, append, run, rows, age } = folder(pattern, options);
    write(name, content);
    age(name, 3600);
    write('app.log', '');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 120_000 });
    for (const line of ['a', 'b']) {
      append('app.log', `${line}\n`);
      const { rows, notices } = await run();
      expect(rows).toEqual([line]);
      expect(notices).toEqual([expect.stringMatching(cause)]);
      expect(notices[0]).toContain(name);
    }
    write(name, packed);
    expect(await rows()).toEqual(numbered(0, 9));
  });
});

test('a file that cannot be read, and is no part of another log, still stops the run', async () => {
  const { write, rows } = folder('*');
  write('a.log', 'a\n');
  write('b.zst', Buffer.from('28b52ffd0458', 'hex'));
  await expect(rows()).rejects.toMatchObject({ code: 'INPUT_FORMAT' });
});

describe.each([{}, { sequence: 'name' }] as const)('a file that is gone, %j', (options) => {
  test('is named once, as a loss if lines of it were known', async () => {
    const { write, remove, run } = folder('*.log', options);
    write('a.log', text(numbered(0, 10)));
    write('b.log', 'b\n');
    await run({ limit: 4, reads: 1 });
    remove('a.log');
    expect(await run()).toMatchObject({
      rows: ['b'],
      notices: [expect.stringMatching(/^Lines are lost.*a\.log after line 4/)],
    });
    expect((await run()).notices).toEqual([]);
  });

  test('is recognised when it comes back, until forgetAfter has passed', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { write, remove, rows, positions } = folder('*.log', { ...options, forgetAfter: '1d' });
    const later = (hours: number) => vi.setSystemTime(Date.now() + hours * 3_600_000);
    later(1);
    write('a.log', 'a\n');
    write('b.log', 'b\n');
    await rows();
    for (const [hours, again] of [
      [23, []],
      [23, []],
      [25, ['a']],
    ] as const) {
      remove('a.log');
      await rows();
      later(hours);
      write('a.log', 'a\n');
      expect(await rows()).toEqual(again);
    }
    remove('a.log');
    write('c.log', 'c\n');
    await rows();
    later(25);
    await rows();
    const paths = [...positions.values()].flatMap((position: any) =>
      position.files.map((file: any) => file.path),
    );
    expect(paths.filter((path) => path.endsWith('a.log'))).toEqual([]);
  });
});

test.each([
  ['app.csv.1', ['a', 'b'], []],
  ['app-2024-03-01.csv', ['b'], [expect.stringMatching(/01\.csv was rotated away/)]],
])(
  'a CSV that had only its header is read from the copy %s, or that is named',
  async (name, keys, notices) => {
    const { at, write, append, copy, age } = folder('');
    const { run } = reader(() => readCsv(at('app.csv'), { columns: { k: 'string' } }));
    write('app.csv', 'k\n');
    age('app.csv', 60);
    await run();
    append('app.csv', 'a\n');
    copy('app.csv', name);
    write('app.csv', 'k\nb\n');
    expect(await run()).toMatchObject({ rows: keys.map((k) => ({ k })), notices });
  },
);

test('a file that is deleted between its listing and its first read is named', async () => {
  const { at, write, remove } = folder('');
  const source = readLines(at('*.log'));
  const { run } = reader(() => ({ ...source, close() {} }));
  write('a.log', 'a\n');
  await run({ follow: true, reads: 0 });
  remove('a.log');
  expect((await run({ follow: true })).notices.join()).toMatch(/before any of it was read.*a\.log/);
});

test('a path that is overwritten for ever keeps a bounded number of positions', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { write, rows, positions } = folder('a.txt', { forgetAfter: '5m' });
  for (let minute = 0; minute < 40; minute++) {
    vi.setSystemTime(Date.now() + 60_000);
    write('a.txt', `minute ${minute}\n`);
    expect(await rows()).toEqual([`minute ${minute}`]);
  }
  expect(positions.size).toBeLessThan(10);
});

describe('a sequence', () => {
  test('that was stored as one list goes on, and then stores one file in its position', async () => {
    const { write, append, rows, positions } = folder('day-*', { sequence: 'name' });
    for (const day of [1, 2, 3]) write(`day-${day}`, `${day}\n`);
    await rows({ shelves: false });
    const { files } = positions.get('input') as any;
    expect(files).toHaveLength(3);
    positions.set('input', {
      files: files.map(({ turn: _turn, size: _size, modifiedMs: _ms, ...old }: any) => old),
    });
    append('day-2', 'more\n');
    write('day-4', '4\n');
    expect(await rows()).toEqual(['more', '4']);
    expect((positions.get('input') as any).files).toHaveLength(1);
    append('day-1', 'late\n');
    expect(await rows()).toEqual(['late']);
    expect(await rows()).toEqual([]);
  });

  test("reads a dead letter again by its own file's header, after that file is shelved", async () => {
    const { at, write, positions } = folder('');
    write('day-1', 'k,n\na,1\nb,x\n');
    write('day-2', 'n,k\n2,c\n');
    const read = (n: 'number' | 'string') =>
      readCsv(at('day-*'), { sequence: 'name', columns: { k: 'string', n } });
    expect((await reader(() => read('number'), positions).run()).unreadable).toMatchObject([{ text: 'b,x' }]);
    await expect(read('string').reread!('b,x', positions.get('input'))).rejects.toThrow(/fits several/);
  });

  test('waits for a file that is still being copied in', async () => {
    const { write, append, age, rows } = folder('day-*', { sequence: 'name' });
    write('day-1', 'a\nhal');
    write('day-2', 'c\n');
    age('day-1', 3);
    expect(await rows({ follow: true })).toEqual(['a']);
    append('day-1', 'f\n');
    expect(await rows({ follow: true })).toEqual(['half']);
    append('day-1', 'b\n');
    age('day-1', 11);
    expect(await rows({ follow: true })).toEqual(['b', 'c']);
  });

  test('waits for it in a run that does not follow, too', async () => {
    const { write, append, age, rows } = folder('day-*', { sequence: 'name' });
    write('day-1', 'a\nhal');
    write('day-2', 'c\n');
    const reading = rows();
    await new Promise((resolve) => setTimeout(resolve, 30));
    append('day-1', 'f\n');
    age('day-1', 11);
    expect(await reading).toEqual(['a', 'half', 'c']);
  });
});

test('among more files than are looked at in each listing, the system tells of changes', async () => {
  const { at, write, append, age, move } = folder('');
  for (const name of ['in', 'in/empty', 'real']) fs.mkdirSync(at(name));
  for (let i = 0; i < 300; i++) write(`in/${i}.log`, `${i}\n`);
  write('real/0.log', 'linked\n');
  for (const name of [...Array.from({ length: 300 }, (_, i) => `in/${i}.log`), 'real/0.log']) age(name, 3600);
  fs.symlinkSync(at('real/0.log'), at('in/link.log'));
  const source = readLines(at('in/**/*.log'));
  const { rows } = reader(() => ({ ...source, close() {} }));
  expect(await rows({ follow: true })).toHaveLength(301);
  // No time passes, so no listing goes through all files.
  vi.useFakeTimers({ toFake: ['performance'] });
  append('in/7.log', 'grown\n');
  append('real/0.log', 'behind a link\n');
  expect(await rows({ follow: true })).toEqual(['grown', 'behind a link']);
  write('in/empty/new.log', 'new\n');
  append('in/8.log', 'rest\n');
  move('in/8.log', 'in/8.log.1');
  expect(await rows({ follow: true })).toEqual(['rest', 'new']);
  await source.close!();
});

describe('a log that greets', () => {
  const greeting = (lines: number) => numbered(1000, 1000 + lines);
  /** Until the file system's clock has moved. */
  const tick = () => new Promise((resolve) => setTimeout(resolve, 15));

  test('at length is no copy of its compressed past', async () => {
    const { write, rows } = folder('app*', { sequence: 'name' });
    write('app.log', text([...greeting(150), 'new']));
    write('app.log.1.gz', gzipSync(text([...greeting(150), 'old'])));
    expect(await rows()).toEqual([...greeting(150), 'new', ...greeting(150), 'old']);
  });

  test.each([
    [1, 'emptied'],
    [1, 'made anew'],
    [150, 'emptied'],
  ])('with %i lines, which were all that was read, is followed when it is %s', async (lines, how) => {
    const { write, remove, rows } = folder('app.log');
    write('app.log', text(greeting(lines)));
    await rows();
    await tick();
    write('app.log.1.gz', gzipSync(text([...greeting(lines), 'old'])));
    if (how === 'made anew') remove('app.log');
    write('app.log', text([...greeting(lines), 'new']));
    expect(await rows()).toEqual(['old', ...greeting(lines), 'new']);
    expect(await rows()).toEqual([]);
  });
});

describe.each(['app.log', '*.log'])('a log that was empty at the last run, as %s', (pattern) => {
  test('is followed when it is renamed', async () => {
    const { write, append, move, run } = folder(pattern);
    write('app.log', '');
    await run();
    for (const day of [1, 2, 3]) {
      append('app.log', `${day}\n`);
      move('app.log', `app.log.${day}`);
      write('app.log', '');
      expect(await run()).toMatchObject({ rows: [`${day}`], notices: [] });
    }
  });

  test('is named when it is copied away', async () => {
    const { write, run } = folder(pattern);
    write('app.log', '');
    await run();
    write('app.log.1', 'a\n');
    write('app.log', 'b\n');
    expect(await run()).toMatchObject({
      rows: ['b'],
      notices: [expect.stringMatching(/app\.log\.1 was rotated away/)],
    });
  });
});

test('a new log that was rotated before any run saw it is named', async () => {
  const { write, run } = folder('*.log');
  write('other.log', 'x\n');
  await run();
  write('app.log.1', 'a\n');
  write('app.log', 'b\n');
  expect((await run()).notices).toEqual([expect.stringMatching(/app\.log\.1 was rotated away/)]);
});

test('a file that may be inside a sibling which cannot be read is not forgotten', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { write, remove, rows } = folder('app*', { forgetAfter: '1s' });
  write('app.log', 'a\n');
  await rows();
  write('app.log.1.xz', Buffer.from('fd377a585a00', 'hex'));
  write('app.log', 'c\n');
  await rows();
  vi.setSystemTime(Date.now() + 100_000);
  await rows();
  remove('app.log.1.xz');
  write('app.log.1', 'a\nb\n');
  expect(await rows()).toEqual(['b']);
});
