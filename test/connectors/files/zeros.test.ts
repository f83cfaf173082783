import * as fs from 'node:fs';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { readCsv, readLines } from '../../../src/connectors/files/index.ts';
import { folder, numbered, text } from './folder.ts';
import { fileWith, reader } from './harness.ts';

afterEach(() => void vi.useRealTimers());

function writeAt(path: string, offset: number, bytes: string | Buffer) {
  const fd = fs.openSync(path, 'r+');
  fs.writeSync(fd, Buffer.from(bytes), 0, undefined, offset);
  fs.closeSync(fd);
}

test('a file that is filled in pieces, in any order after the first, gives each line once', async () => {
  const scenario = fc.record({
    encoding: fc.constantFrom('utf8', 'utf16le'),
    piece: fc.constantFrom(70, 1000, 20_000),
    room: fc.constantFrom(0, 2, 300_000),
    order: fc.shuffledSubarray([1, 2, 3, 4], { minLength: 4 }),
    follow: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(scenario, async ({ encoding, piece, room, order, follow }) => {
      const lines = numbered(10_000, 10_000 + Math.floor((5 * piece) / (encoding === 'utf8' ? 11 : 22)) - 1);
      const bytes = Buffer.from(`\ufeff${text(lines)}`, encoding);
      const path = fileWith(Buffer.alloc(bytes.length + room));
      const { run } = reader(() => readLines(path));
      const got = (await run({ follow })).rows;
      for (const i of [0, ...order]) {
        writeAt(path, i * piece, bytes.subarray(i * piece, (i + 1) * piece));
        const { rows, unreadable } = await run({ follow });
        expect(unreadable).toEqual([]);
        got.push(...rows);
      }
      expect(got).toEqual(lines);
    }),
    { seed: 19, numRuns: 30 },
  );
});

test('zeros that stay are skipped with a notice, once the file is left alone or they have been waited for', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  for (const wait of ['left alone', 'still written']) {
    const { write, age, run } = folder('app.log');
    write('app.log', `a\n${'\0'.repeat(200_000)}b\n`);
    age('app.log', 0);
    expect(await run()).toMatchObject({
      rows: ['a'],
      notices: [expect.stringMatching(/after line 1.*waits/)],
    });
    vi.setSystemTime(Date.now() + (wait === 'left alone' ? 11_000 : 61_000));
    if (wait === 'still written') age('app.log', 0);
    expect(await run()).toMatchObject({
      rows: ['b'],
      notices: [expect.stringMatching(/after line 1.*lost/)],
    });
  }
});

test('a few zeros inside a line are part of it', async () => {
  const line = `name${'\0'.repeat(20)} 1`;
  expect(await reader(() => readLines(fileWith(`${line}\n`))).run({ reads: 1 })).toMatchObject({
    rows: [line],
    notices: [],
  });
});

test('zeros at the start that are filled after all stop the run', async () => {
  const lines = text(numbered(1000, 1600));
  const path = fileWith('\0'.repeat(3000) + lines.slice(3000));
  const { rows } = reader(() => readLines(path));
  expect(await rows()).toEqual(numbered(1300, 1600));
  writeAt(path, 0, lines.slice(0, 3000));
  await expect(rows()).rejects.toMatchObject({ code: 'INPUT_EDITED' });
});

test.each([1, 400])(
  'a CSV that is emptied under its writer after every %i rows keeps its header',
  async (count) => {
    const path = fileWith('');
    const writer = fs.openSync(path, 'w');
    const { rows } = reader(() => readCsv(path));
    fs.writeSync(writer, 'tree;height\n');
    for (const tree of ['oak', 'elm', 'ash']) {
      const wanted = Array.from({ length: count }, (_, i) => ({ tree, height: `${i}` }));
      fs.writeSync(writer, text(wanted.map(({ height }) => `${tree};${height}`)));
      expect(await rows()).toEqual(wanted);
      fs.truncateSync(path);
    }
    fs.closeSync(writer);
  },
);

test('a first line that may be a row is not taken for the header of a CSV that was emptied', async () => {
  const holed = fileWith(`${'\0'.repeat(100)}oak;tall\nelm;short\n`);
  await expect(reader(() => readCsv(holed)).rows()).rejects.toThrow(/zero bytes where its header.*`header`/);
  const path = fileWith('tree;size\nash;tall\n');
  const { rows, positions } = reader(() => readCsv(path));
  await rows();
  fs.writeFileSync(path, 'oak;high\nelm;short\n');
  await expect(rows()).rejects.toThrow(/no longer starts with its header/);
  expect(await reader(() => readCsv(path, { header: ['tree', 'size'] }), positions).rows()).toEqual([
    { tree: 'oak', size: 'high' },
    { tree: 'elm', size: 'short' },
  ]);
});
