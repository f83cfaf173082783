import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readCsv, readLines, writeCsv, writeJsonl } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { fileWith, reader, writer } from './harness.ts';

const base = { pipeline: 'test', name: 'it', notice() {} };
const checkSource = (source: any, more = {}) =>
  source.check({ ...base, follow: false, positions: new Map(), ...more });
const checkSink = (sink: any, mark?: unknown) =>
  sink.check({ ...base, lineage: 'one', mark, committedTxid: async () => 0 });

test('a source refuses what would stop a run, and not what it would wait for', async () => {
  const dir = tempDir();
  const missing = readLines(join(dir, 'none.txt'));
  await expect(checkSource(missing)).rejects.toMatchObject({ code: 'INPUT_MISSING' });
  await checkSource(missing, { follow: true });
  await expect(checkSource(readLines(dir), { follow: true })).rejects.toThrow('is a folder');
  const path = fileWith('k,v\na,1\n');
  await checkSource(readCsv(path, { columns: { v: 'number' } }));
  await expect(checkSource(readCsv(path, { columns: { price: 'number' } }))).rejects.toThrow('price');
});

test('a source is judged from its positions', async () => {
  const path = fileWith('a\nb\nc\nd\n');
  const glob = () => readLines(path.replace('input', '*'));
  const { rows, positions } = reader(glob);
  await rows();
  fs.writeFileSync(path, 'a\nb\nx\nd\n');
  await expect(checkSource(glob(), { positions })).rejects.toMatchObject({ code: 'INPUT_EDITED' });
  fs.rmSync(path);
  await checkSource(glob(), { positions });
});

test('a sink refuses a wrong path or option, and makes nothing for a right one', async () => {
  const dir = tempDir();
  await checkSink(writeJsonl(join(dir, 'new', 'folder', 'out.jsonl')));
  for (const under of ['out.jsonl', 'deeper/out.jsonl']) {
    await expect(checkSink(writeJsonl(join(fileWith(''), under)))).rejects.toThrow('not a folder');
  }
  await expect(checkSink(writeJsonl(dir))).rejects.toThrow('it is a folder');
  await expect(checkSink(writeJsonl(join(dir, 'out.gz')))).rejects.toThrow('not compressed');
  await expect(checkSink(writeCsv(join(dir, 'out.csv'), { delimiter: ';;' }))).rejects.toThrow('delimiter');
  expect(fs.readdirSync(dir)).toEqual([]);
});

test('a sink passes its own file while a run writes it, and refuses foreign data', async () => {
  const path = join(tempDir(), 'out.jsonl');
  const sink = writeJsonl(path);
  const { run, state } = writer(() => sink);
  const checks: Promise<void>[] = [];
  let first: unknown;
  await run([[1], [2], [3]], { between: () => void checks.push(checkSink(sink, (first ??= state.mark))) });
  await Promise.all(checks);
  expect(fs.readFileSync(path, 'utf8')).toBe('1\n2\n3\n');
  await expect(checkSink(sink)).rejects.toMatchObject({ code: 'OUTPUT_EXISTS' });
  fs.writeFileSync(path, '1\n2\n4\n');
  await expect(checkSink(sink, state.mark)).rejects.toMatchObject({ code: 'OUTPUT_CHANGED' });
  fs.writeFileSync(path, '');
  await checkSink(sink, state.mark);
});
