import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSegment, writeSegment } from '../../../src/connectors/lake/segment.ts';
import { settingsOf } from '../../../src/connectors/lake/settings.ts';
import { chunkOf, cut, Sorter } from '../../../src/connectors/lake/sorter.ts';
import { Writer } from '../../../src/connectors/lake/writer.ts';
import { openScratch } from '../../../src/io/scratch-file.ts';
import { contextOf, newDiskFolder, newState, range, rowsIn, stagedIn, textsIn } from './support.ts';

const line = fc
  .oneof(fc.string({ unit: 'grapheme' }), fc.constant('long'.repeat(3000)))
  .map((s) => JSON.stringify(s));
const key = fc.constantFrom('', 'a=1/', 'a=10/', 'é=\u2028/', 'A=1/');

test('the sorter gives each key its lines in order, however little it may hold', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(key, line), { size: 'medium' }), fc.nat(40_000), (added, lengthMax) => {
      const scratch = openScratch();
      const sorter = new Sorter(scratch, lengthMax);
      for (const [key, text] of added) sorter.add(key, `${text}\n`);
      const groups = Array.from(sorter.groups(), ([key, chunks]) => [
        key,
        chunks.map((c) => c.read()).join(''),
      ]);
      scratch.close();
      const keys = [...new Set(added.map(([key]) => key))].sort();
      const linesOf = (key) => added.flatMap(([other, text]) => (other === key ? `${text}\n` : [])).join('');
      expect(groups).toEqual(keys.map((key) => [key, linesOf(key)]));
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('files are cut at the same lines wherever the chunks end', () => {
  const chunks = fc.array(
    fc.array(
      fc.string({ unit: 'grapheme' }).map((s) => `${JSON.stringify(s)}\n`),
      { minLength: 1 },
    ),
  );
  fc.assert(
    fc.property(chunks, fc.integer({ min: 1, max: 200 }), (chunks, bytesMax) => {
      const expected: string[] = [];
      for (const line of chunks.flat()) {
        const fits = expected.length > 0 && Buffer.byteLength(expected.at(-1) + line) <= bytesMax;
        expected.push(fits ? expected.pop() + line : line);
      }
      const files = cut(
        chunks.map((lines) => chunkOf(lines.join(''))),
        bytesMax,
      );
      expect(Array.from(files, (file) => file.map((chunk) => chunk.read()).join(''))).toEqual(expected);
    }),
    { seed: 1 },
  );
});

test('a segment reads back as it was written, in pieces of any size', async () => {
  const rows = fc.array(fc.tuple(key, fc.json({ maxDepth: 1, stringUnit: 'grapheme' })));
  await fc.assert(
    fc.asyncProperty(rows, fc.integer({ min: 1, max: 80 }), async (rows, size) => {
      const header = { format: 'csv', previous: 7 };
      const parts = (async function* () {
        for (const [folder, row] of rows) yield new Map([[folder, [row]]]);
      })();
      const written: Buffer[] = [];
      for await (const bytes of writeSegment(header, parts)) written.push(bytes);
      const whole = Buffer.concat(written);
      const pieces = range(Math.ceil(whole.length / size)).map((i) =>
        whole.subarray(i * size, (i + 1) * size),
      );
      const read: string[][] = [];
      const result = await readSegment(pieces, (_, folder, lines) => read.push([folder, lines.slice(0, -1)]));
      expect(result).toMatchObject(header);
      expect(read).toEqual(rows);
    }),
    { seed: 1 },
  );
});

function signal() {
  let resolve!: () => void;
  const promise = new Promise<void>((done) => (resolve = done));
  return { promise, resolve };
}

// On a cluster, a task that was replaced shares the store with its successor, so only the target can keep them apart.
test(
  'processes that pause and die at any call of the target write each row once',
  { timeout: 600_000 },
  async () => {
    const TXIDS = 5;
    const life = fc.record({
      calls: fc.integer({ min: 1, max: 60 }),
      rollAtBytes: fc.constantFrom(8, 300, 1e6),
    });
    const turns = fc.array(fc.tuple(fc.nat(2), fc.integer({ min: 1, max: 25 })), { minLength: 12 });
    const rowsOf = (txid: number) => range(3, txid * 3);

    await fc.assert(
      fc.asyncProperty(fc.array(life, { minLength: 3, maxLength: 3 }), turns, async (lives, turns) => {
        const folder = newDiskFolder();
        const settings = await settingsOf(folder.url, {
          format: 'jsonl',
          partitionBy: (n: any) => ({ odd: n % 2 }),
        });
        const state = { ...newState(), txid: TXIDS };
        let delivered = 0;

        async function run(rollAtBytes: number, beforeCall: () => unknown) {
          const disk = await settings.address.open();
          const paused =
            (method: string) =>
            async (...args) => (await beforeCall(), disk[method](...args));
          const target: any = Object.fromEntries(['put', 'has', 'list'].map((name) => [name, paused(name)]));
          target.remove = async (names) => {
            for (const name of names) await paused('remove')([name]);
          };
          target.get = async function* (name) {
            yield* await paused('get')(name);
          };
          let mark;
          const context = Object.assign(contextOf(state), { recordOnDelivery: (next) => (mark = next) });
          const writer = new Writer(target, { ...settings, rollAtBytes }, context);
          await writer.open();
          while (delivered < TXIDS) {
            const txid = delivered + 1;
            await writer.write([rowsOf(txid)], { lineage: state.lineage, txid });
            await beforeCall();
            if (txid > delivered) [delivered, state.mark] = [txid, mark];
          }
          await writer.flush();
        }

        const death = new Error('killed');
        const processes = lives.map(({ calls, rollAtBytes }) => {
          let allowed = 0;
          let turn = signal();
          let stalled = signal();
          const ended = run(rollAtBytes, async () => {
            while (allowed <= 0) await (stalled.resolve(), turn.promise);
            allowed--;
            if (--calls < 0) throw death;
          }).catch((error) => {
            // One may have cleared away another's draft, which a run would try again.
            if (error !== death && error.code !== 'UNREACHABLE') throw error;
          });
          return (count: number) => {
            const last = turn;
            [allowed, turn, stalled] = [count, signal(), signal()];
            last.resolve();
            return Promise.race([ended, stalled.promise]);
          };
        });
        for (const [who, count] of turns) await processes[who](count);
        await run(1e6, () => {});
        const finished = await textsIn(folder);
        for (const go of processes) await go(Infinity);
        await run(1e6, () => {});

        expect((await rowsIn(folder)).sort((a, b) => a - b)).toEqual(range(TXIDS * 3, 3));
        expect(await textsIn(folder)).toEqual(finished);
        expect(await stagedIn(folder)).toEqual([]);
      }),
      { seed: 1, numRuns: process.env.FULL ? 300 : 12 },
    );
  },
);
