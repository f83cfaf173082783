// What every built-in sink promises: the contract, which `checkSink` holds it to, and more.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { checkSink, type SinkTarget } from 'leister/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Checkpoint, inParts, SinkBench } from '../../src/testing/connectors/sink-bench.ts';
import { workspace } from '../e2e/workspace.ts';
import { root } from '../support/files.ts';

export interface Row {
  id: number;
  text: string | null;
  amount: number;
}

export interface SinkHarness {
  /** `module` is the text of one whose default export is the sink. Import with `built`. */
  target(): Promise<SinkTarget<Row> & { module: string }>;
  /** The target takes one writer and one checkpoint. It refuses any other with a message that matches this. */
  exclusive?: RegExp;
  /** What `null` comes back as, in a format that has none. */
  nullAs?: string;
  readerWaits?: boolean;
}

/** A built file such as `redis.js`, as a quoted specifier for a target's `module`. */
export const built = (file: string) => JSON.stringify(pathToFileURL(join(root, 'dist', file)).href);

const row = (id: number): Row => ({ id, text: `row ${id}`, amount: id / 4 });
const rowsOf = (...ids: number[]) => ids.map(row);

function benchOf(target: SinkTarget<Row>) {
  const bench = new SinkBench(target, {});
  onTestFinished(() => bench.close());
  return bench;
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
    test('it keeps the contract', async () => {
      let hasRefusal, hasFlush;
      const { skipped } = await checkSink(
        async () => {
          const { sink, rows, refuse, contents } = await newTarget();
          [hasRefusal, hasFlush] = [refuse, sink().flush];
          return { sink, rows, refuse, contents };
        },
        { row, exclusive: exclusive !== undefined, readerWaits },
      );
      expect(skipped.map(({ rule }) => rule)).toEqual([
        ...(exclusive ? ['side by side'] : []),
        ...(hasRefusal ? [] : ['failed write', 'refused part']),
        ...(hasFlush ? [] : ['flush']),
      ]);
    });

    test('its refusals say why', async () => {
      const bench = benchOf(await newTarget());
      const state = new Checkpoint(bench);
      await state.run({ 1: rowsOf(1) });
      const backup = { ...state.saved };
      const running = state.process();
      await running.write(3, rowsOf(2, 3));
      if (exclusive) await expect(state.process().open()).rejects.toThrow(exclusive);
      await running.close();
      if (exclusive) await expect(new Checkpoint(bench).run({ 1: rowsOf(4) })).rejects.toThrow(exclusive);
      Object.assign(state.saved, backup);
      await expect(state.run({ 2: rowsOf(4) })).rejects.toMatchObject({
        code: exclusive ? 'OUTPUT_CHANGED' : 'STATE_BEHIND',
      });
    });

    test('values come back as they were written, whole or in parts', async () => {
      const target = await newTarget();
      const text = fc.string({ unit: 'grapheme' }).filter((text) => !text.includes('\0'));
      const amount = fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0);
      const rows = [
        { text: null, amount: 1 },
        ...HARD_TEXTS.map((text) => ({ text, amount: 1 })),
        ...HARD_AMOUNTS.map((amount) => ({ text: 'x', amount })),
        ...fc.sample(fc.record({ text, amount }), { numRuns: 200, seed: 1 }),
      ].map((row, id) => ({ id, ...row }));
      const process = new Checkpoint(benchOf(target)).process();
      await process.write(1, rows);
      await process.write(2, inParts(rows, 77), { crash: true });
      await process.write(2, rows);
      const shown = rows.map((row) => ({ ...row, text: row.text ?? nullAs ?? null }));
      expect(await target.rows()).toEqual([...shown, ...shown]);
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
