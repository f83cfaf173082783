// What the file sinks do with a txid in parts, beyond what every sink does.
import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeCsv, writeJsonl, type Sink } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../support/files.ts';

/** Each call of `deliver` is a run that gets txid 1, and crashes before the store hears of it. */
function setUp(make: (path: string) => Sink<any>) {
  const path = join(tempDir(), 'out');
  const context: any = { pipeline: 'p', name: 'out', lineage: 'a', notice() {}, recordOnDelivery() {} };
  context.record = async (mark: unknown) => void (context.mark = mark);
  const sink = make(path);
  onTestFinished(() => sink.close!());
  async function deliver(parts: AsyncIterable<unknown[]>) {
    try {
      await sink.writeParts!(parts, { lineage: 'a', txid: 1 }, context);
    } finally {
      await sink.close!();
    }
  }
  return { path, sink, deliver, text: () => readFileSync(path, 'utf8') };
}

/** `before` is told the number of the loop and of the part. */
function partsOf(parts: unknown[][], before?: (loop: number, part: number) => unknown) {
  let loops = 0;
  return {
    async *[Symbol.asyncIterator]() {
      const loop = loops++;
      for (const [i, part] of parts.entries()) {
        await before?.(loop, i);
        yield part;
      }
    },
  };
}

const csv = (path: string) => writeCsv(path, { spreadsheet: false });

test("a new CSV file has the columns of all the txid's parts", async () => {
  const { deliver, text } = setUp(csv);
  await deliver(partsOf([[], [{ a: 1, b: null }], [], [{ b: { c: 2 } }, { d: 3 }]]));
  expect(text()).toBe('a,b.c,d\r\n1,,\r\n,2,\r\n,,3\r\n');
});

test('a row that is refused in the last part leaves the file empty', async () => {
  const { deliver, text } = setUp(csv);
  await expect(deliver(partsOf([[{ 'a.b': 1 }], [{ 'a.b': 1, a: { b: 2 } }]]))).rejects.toThrow('two fields');
  expect(text()).toBe('');
});

test('parts that can be read only once are refused', async () => {
  const { deliver, text } = setUp(csv);
  const once = partsOf([[{ a: 1 }], [{ a: 2 }]])[Symbol.asyncIterator]();
  await expect(deliver(once)).rejects.toThrow('had 2 rows in one loop and 0 in the next');
  expect(text()).toBe('');
});

test('parts are completed from any byte, also behind zeros, and other bytes are left alone', async () => {
  const whole = Buffer.from('"a"\n"bé"\n"c"\n"d"\n');
  const parts = partsOf([['a'], ['bé', 'c'], ['d']]);
  const { path, deliver } = setUp(writeJsonl);
  await deliver(parts);
  for (let at = 0; at < whole.length; at++) {
    for (const torn of [whole.subarray(0, at), whole.with(at, 0)]) {
      writeFileSync(path, torn);
      await deliver(parts);
      expect(readFileSync(path)).toEqual(whole);
    }
    writeFileSync(path, whole.with(at, 1));
    await expect(deliver(parts)).rejects.toMatchObject({ code: 'OUTPUT_EXISTS' });
    expect(readFileSync(path)).toEqual(Buffer.from(whole.with(at, 1)));
  }
});

test('a txid too large to keep is written in a second loop, which may be interrupted', async () => {
  const rows = [...'abc'].map((letter) => letter.repeat(12 << 20));
  const lineBytes = rows[0]!.length + 3;
  const { path, sink, deliver, text } = setUp(writeJsonl);
  const interrupted = (part: number, act: () => unknown) =>
    deliver(
      partsOf(
        rows.map((row) => [row]),
        (loop, at) => loop === 1 && at === part && act(),
      ),
    );

  await expect(interrupted(1, () => truncateSync(path))).rejects.toThrow('cut short');
  expect(statSync(path).size).toBe(0);
  await expect(interrupted(1, () => sink.close!())).rejects.toThrow('closed');
  expect(statSync(path).size).toBe(lineBytes);
  await expect(interrupted(2, () => Promise.reject(new Error('gone')))).rejects.toThrow('gone');
  expect(statSync(path).size).toBe(2 * lineBytes);
  await interrupted(0, () => {});
  expect(text() === rows.map((row) => `"${row}"\n`).join('')).toBe(true);
});
