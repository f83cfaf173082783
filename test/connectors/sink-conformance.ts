// What every exactly-once sink promises. A sink's own test file calls `sinkConformance` with a harness.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { takesParts } from '../../src/contracts/sink-parts.ts';
import type { Sink } from '../../src/contracts/sink.ts';
import { decode, encode } from '../../src/base/codec.ts';
import { isUnreachable } from '../../src/base/errors.ts';
import { workspace } from '../e2e/workspace.ts';
import { root } from '../support/files.ts';

export interface Row {
  id: number;
  text: string | null;
  amount: number;
}

/** A table, topic, stream or file that only appends, so that a row written twice is seen twice. */
export interface Target {
  /** A new instance of the sink, as another process would make it. */
  sink(): Sink<Row, any>;
  /** The same, as the text of a module whose default export is the sink. Import with `built`. */
  module: string;
  /** What a reader of committed data sees now, in the order written, read without Leister's help. */
  rows(): Promise<Row[]>;
  /**
   * Makes the target refuse the row with this id, and none before it. Gives the function that repairs it.
   * Leave it out only where nothing can fail in the middle of a delivery.
   */
  refuse?(id: number): Promise<() => Promise<unknown>>;
}

export interface SinkHarness {
  /** A new and empty target. It may clean up with `onTestFinished`. */
  target(): Promise<Target>;
  /** The target takes one writer and one checkpoint. It refuses any other with a message that matches this. */
  exclusive?: RegExp;
  /** What `null` comes back as, in a format that has none. */
  nullAs?: string;
  /** `Target.rows` waits for a delivery that is under way, so it cannot be asked in the middle of one. */
  readerWaits?: boolean;
}

/** A built file such as `redis.js`, as a quoted specifier for `Target.module`. */
export const built = (file: string) => JSON.stringify(pathToFileURL(join(root, 'dist', file)).href);

const rowsOf = (...ids: number[]): Row[] => ids.map((id) => ({ id, text: `row ${id}`, amount: id / 4 }));
const range = (from: number, count: number) => Array.from({ length: count }, (_, i) => from + i);
/** `before` hears of each part, and of the end, in every loop. */
const inParts = (rows: Row[], size: number, before?: (part: number) => unknown): AsyncIterable<Row[]> => ({
  async *[Symbol.asyncIterator]() {
    for (let part = 0; ; part++) {
      await before?.(part);
      if (part * size >= rows.length) return;
      yield rows.slice(part * size, (part + 1) * size);
    }
  },
});
const ids = async (target: Target) => (await target.rows()).map((row) => row.id);

/** One sink's part of a checkpoint. The newest instance owns it, as the newest run owns a store. */
function checkpoint(target: Target, { pipeline = 'shop', name = 'out', lineage = 'lineage-a' } = {}) {
  const saved = { mark: undefined as string | undefined, owner: {}, lineage, txid: 0 };

  /** Plays the engine's part for one process: it opens the sink, and closes it after a throw. */
  function instance({ owns = true } = {}) {
    const sink = target.sink();
    const self = owns ? (saved.owner = {}) : saved.owner;
    let mark = saved.mark;
    let onDelivery: string | undefined;
    let isOpen = false;
    const store = (next: string | undefined) => {
      if (saved.owner !== self) throw new Error('superseded');
      saved.mark = mark = next ?? mark;
    };
    const context = {
      pipeline,
      name,
      lineage: saved.lineage,
      notice() {},
      committedTxid: async () => saved.txid,
      get mark() {
        return mark === undefined ? undefined : decode(mark);
      },
      record: async (next: unknown) => store(encode(next)),
      recordOnDelivery: (next: unknown) => void (onDelivery = encode(next)),
      flushIn() {},
      pulse() {},
    };
    async function close() {
      if (isOpen) await sink.close?.();
      isOpen = false;
    }
    async function guarded(work: () => Promise<unknown>) {
      try {
        if (!isOpen) {
          isOpen = true;
          await sink.open?.(context);
        }
        await work();
      } catch (error) {
        await close();
        throw error;
      }
    }
    onTestFinished(close);
    return {
      close,
      open: () => guarded(async () => {}),
      flush: () => guarded(async () => sink.flush?.(context)),
      /** With `crash`, the store never learns that the delivery was made. */
      write: (
        txid: number,
        rows: Row[] | AsyncIterable<Row[]>,
        { lineage = saved.lineage, crash = false } = {},
      ) =>
        guarded(async () => {
          saved.txid = Math.max(saved.txid, txid);
          onDelivery = undefined;
          if (Array.isArray(rows)) await sink.write(rows, { lineage, txid }, context);
          else await sink.writeParts!(rows, { lineage, txid }, context);
          if (crash) return;
          store(onDelivery);
          await sink.flush?.(context);
        }),
    };
  }

  /** A whole run: one instance, and its deliveries. */
  async function run(deliveries: [txid: number, rows: Row[], lineage?: string][], { crash = false } = {}) {
    const running = instance();
    for (const [txid, rows, lineage] of deliveries) await running.write(txid, rows, { lineage, crash });
    await running.flush();
    await running.close();
  }
  return { saved, instance, run };
}

/** The engine retries what is unreachable, and nothing else for long. */
async function retried(write: () => Promise<unknown>) {
  for (let tries = 1; ; tries++) {
    try {
      return await write();
    } catch (error) {
      if (!isUnreachable(error) || tries === 20) throw error;
    }
  }
}

const HARD_TEXTS = [
  ...[
    '',
    ' ',
    ' padded ',
    'null',
    'NULL',
    '007',
    '1e3',
    'true',
    '{"a":1}',
    '$1',
    '%s',
    '\\',
    '\\N',
    '\\u0041',
  ],
  ...[
    "'); DROP TABLE orders; --",
    '"quoted", with a comma',
    'two\nlines\r\n',
    '\t',
    'é😀中\u2028',
    '\ufeffmark',
  ],
  'long '.repeat(20_000),
];
const HARD_AMOUNTS = [0, -1, 0.1, 0.1 + 0.2, 1e21, 5e-324, -Number.MAX_VALUE, Number.MAX_SAFE_INTEGER];

export function sinkConformance(
  name: string,
  { target: newTarget, exclusive, nullAs, readerWaits }: SinkHarness,
) {
  describe(`${name} is an exactly-once sink`, () => {
    test('rows arrive in order, over several runs and with gaps between txids', async () => {
      const target = await newTarget();
      const { run } = checkpoint(target);
      await run([
        [1, rowsOf(3, 1, 2)],
        [9, rowsOf(4)],
        [10, rowsOf(4)],
      ]);
      await run([[200, rowsOf(...range(5, 3000))]]);
      expect(await target.rows()).toEqual(rowsOf(3, 1, 2, 4, 4, ...range(5, 3000)));
    });

    test('values come back as they were written', async () => {
      const target = await newTarget();
      const text = fc.string({ unit: 'grapheme' }).filter((text) => !text.includes('\0'));
      const amount = fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0);
      const rows = [
        { text: null, amount: 1 },
        ...HARD_TEXTS.map((text) => ({ text, amount: 1 })),
        ...HARD_AMOUNTS.map((amount) => ({ text: 'x', amount })),
        ...fc.sample(fc.record({ text, amount }), { numRuns: 200, seed: 1 }),
      ].map((row, id) => ({ id, ...row }));
      await checkpoint(target).run([[1, rows]]);
      expect(await target.rows()).toEqual(rows.map((row) => ({ ...row, text: row.text ?? nullAs ?? null })));
    });

    test('a delivery that comes again is skipped, by the same instance and by the next', async () => {
      const target = await newTarget();
      const { instance, run } = checkpoint(target);
      await run([[1, rowsOf(1, 2)]], { crash: true });
      const second = instance();
      await second.write(1, rowsOf(1, 2));
      await second.write(2, rowsOf(3), { crash: true });
      await second.write(2, rowsOf(3), { crash: true });
      await second.close();
      await run([
        [2, rowsOf(3)],
        [3, rowsOf(4)],
      ]);
      expect(await ids(target)).toEqual([1, 2, 3, 4]);
    });

    test('after a restore, the old lineage is still skipped and the new one is written', async () => {
      const target = await newTarget();
      const { saved, run } = checkpoint(target);
      await run([[6, rowsOf(1)]]);
      await run([[7, rowsOf(2)]], { crash: true });
      saved.lineage = 'lineage-b';
      await run([[7, rowsOf(2), 'lineage-a']]);
      await run([[7, rowsOf(3)]], { crash: true });
      await run([
        [7, rowsOf(3)],
        [8, rowsOf(4)],
      ]);
      expect(await ids(target)).toEqual([1, 2, 3, 4]);
    });

    test('a state that has gone back in time is refused, since its next txids would be skipped', async () => {
      const target = await newTarget();
      const { saved, run } = checkpoint(target);
      await run([[1, rowsOf(1)]]);
      const backup = { ...saved };
      await run([[3, rowsOf(2, 3)]]);
      Object.assign(saved, backup);
      await expect(run([[2, rowsOf(4)]])).rejects.toMatchObject({
        code: exclusive ? 'OUTPUT_CHANGED' : 'STATE_BEHIND',
      });
      expect(await ids(target)).toEqual([1, 2, 3]);
    });

    const others = {
      'a new state': { lineage: 'lineage-b' },
      'another sink of the pipeline': { name: 'other' },
      'another pipeline': { pipeline: 'other', lineage: 'lineage-b' },
      'a pipeline and sink whose names join to the same text': { pipeline: 'sho', name: 'pout' },
    };
    test.for(Object.entries(others))('the txids of %s are not taken as seen', async ([, identity]) => {
      const target = await newTarget();
      const [first, second] = [checkpoint(target), checkpoint(target, identity)];
      await first.run([[1, rowsOf(1)]]);
      await first.run([[5, rowsOf(2)]], { crash: true });
      if (exclusive) await expect(second.run([[1, rowsOf(3)]])).rejects.toThrow(exclusive);
      else await second.run([[1, rowsOf(3)]]);
      await first.run([
        [5, rowsOf(2)],
        [6, rowsOf(4)],
      ]);
      expect(await ids(target)).toEqual(exclusive ? [1, 2, 4] : [1, 2, 3, 4]);
    });

    test.skipIf(exclusive)('two sinks that write side by side both get all their rows in', async () => {
      const target = await newTarget();
      const sinks = [checkpoint(target).instance(), checkpoint(target, { name: 'other' }).instance()];
      for (const txid of [1, 2, 3]) {
        await Promise.all(sinks.map((sink, i) => retried(() => sink.write(txid, rowsOf(txid * 2 + i)))));
      }
      expect((await ids(target)).sort()).toEqual(range(2, 6));
    });

    test('an instance that was paused and superseded cannot double a row', async () => {
      const target = await newTarget();
      const { instance } = checkpoint(target);
      const old = instance();
      await old.write(1, rowsOf(1));
      const successor = instance();
      if (exclusive) {
        await expect(successor.open()).rejects.toThrow(exclusive);
        await old.close();
      }
      await successor.write(2, rowsOf(2));
      await successor.write(3, rowsOf(3));
      // It wakes with a delivery in hand. The second try opens the sink afresh, with the mark that it last saw.
      for (let tries = 0; tries < 2; tries++) await old.write(2, rowsOf(2)).catch(() => {});
      await old.close();
      await retried(() => successor.write(4, rowsOf(4), { crash: true }));
      await retried(() => successor.write(4, rowsOf(4)));
      expect(await ids(target)).toEqual([1, 2, 3, 4]);
    });

    test('instances that make the same delivery at once write it once', async () => {
      const target = await newTarget();
      const { instance, run } = checkpoint(target);
      for (const txid of [1, 2, 3]) {
        const rows = rowsOf(...range(txid * 50, 50));
        const rivals = range(0, 3).map(() => instance({ owns: false }));
        await Promise.allSettled(rivals.map((rival) => rival.write(txid, rows, { crash: true })));
        for (const rival of rivals) await rival.close();
        await retried(() => run([[txid, rows]]));
      }
      expect(await ids(target)).toEqual(range(50, 150));
    });

    test('a write that fails halfway leaves nothing, not even its txid', async ({ skip }) => {
      const target = await newTarget();
      if (!target.refuse) return skip();
      const sink = checkpoint(target).instance();
      await sink.write(1, rowsOf(1));
      const repair = await target.refuse(1500);
      const rows = rowsOf(...range(2, 2000));
      await expect(sink.write(2, rows)).rejects.toThrow();
      expect(await ids(target)).toEqual([1]);
      await repair();
      await sink.write(2, rows);
      expect(await ids(target)).toEqual(range(1, 2001));
    });

    test('a txid in parts is written once, however its redeliveries are cut', async () => {
      const target = await newTarget();
      const { instance } = checkpoint(target);
      const rows = [...rowsOf(...range(1, 500)), ...HARD_TEXTS.map((text) => ({ id: 0, text, amount: 1 }))];
      const first = instance();
      expect(takesParts(target.sink())).toBe(true);
      await first.write(1, inParts(rows, 100), { crash: true });
      await first.write(1, inParts(rows, 77), { crash: true });
      await first.close();
      const second = instance();
      await second.write(1, rows);
      await second.write(2, rowsOf(7, 8, 9), { crash: true });
      await second.close();
      const third = instance();
      await third.write(2, inParts(rowsOf(7, 8, 9), 1));
      await third.write(3, inParts(rowsOf(10, 11, 12), 2));
      expect(await target.rows()).toEqual([...rows, ...rowsOf(...range(7, 6))]);
    });

    test.for([1, 3])('parts that end in a throw after %i of 3 are not taken for the txid', async (given) => {
      const target = await newTarget();
      const sink = checkpoint(target).instance();
      await sink.write(1, rowsOf(1));
      const rows = rowsOf(...range(2, 30));
      const gone = new Error('The parts are gone');
      const failing = inParts(rows, 10, async (part) => {
        if (!readerWaits) expect(await ids(target)).toEqual([1]);
        if (part === given) throw gone;
      });
      await expect(sink.write(2, failing)).rejects.toBe(gone);
      expect(await ids(target)).toEqual([1]);
      await sink.write(2, inParts(rows, 7));
      expect(await ids(target)).toEqual(range(1, 31));
    });

    test('a row that is refused in a late part leaves nothing of the earlier ones', async ({ skip }) => {
      const target = await newTarget();
      if (!target.refuse) return skip();
      const sink = checkpoint(target).instance();
      await sink.write(1, rowsOf(1));
      const repair = await target.refuse(1500);
      const parts = inParts(rowsOf(...range(2, 2000)), 300);
      await expect(sink.write(2, parts)).rejects.toThrow();
      expect(await ids(target)).toEqual([1]);
      await repair();
      await sink.write(2, parts);
      expect(await ids(target)).toEqual(range(1, 2001));
    });

    test('instances that make the same delivery in different parts at once write it once', async () => {
      const target = await newTarget();
      const { instance } = checkpoint(target);
      const rows = rowsOf(...range(1, 60));
      const rivals = range(0, 3).map(() => instance({ owns: false }));
      await Promise.allSettled(
        rivals.map((rival, i) => rival.write(1, inParts(rows, 7 + i), { crash: true })),
      );
      for (const rival of rivals) await rival.close();
      const last = instance();
      await retried(() => last.write(1, inParts(rows, 25)));
      expect(await ids(target)).toEqual(range(1, 60));
    });

    test('a run with new state writes its rows or says why not', async () => {
      const target = await newTarget();
      const lines = (rows: Row[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
      const { ok, fails } = workspace({
        'a.jsonl': lines(rowsOf(1, 2)),
        'b.jsonl': lines(rowsOf(3)),
        'sink.mjs': target.module,
        'copy.mjs': `
          import { pipeline, readJsonl } from 'leister';
          import sink from './sink.mjs';
          export default pipeline('copy', (p) => void p.source('in', readJsonl(p.arg('input'))).sink('out', sink));`,
      });
      const run = (name: string) => [
        'run',
        'copy.mjs',
        '--arg',
        `input=${name}.jsonl`,
        '--state',
        `${name}.db`,
      ];
      await ok(...run('a'));
      await (exclusive ? fails(1, exclusive, ...run('b')) : ok(...run('b')));
      expect(await target.rows()).toEqual(exclusive ? rowsOf(1, 2) : rowsOf(1, 2, 3));
    });
  });
}
