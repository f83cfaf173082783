// The sink contract, as things that a run may do to a sink.
import { randomUUID } from 'node:crypto';
import { isUnreachable } from '../../base/errors.ts';
import { takesParts } from '../../contracts/sink-parts.ts';
import { canonical } from '../canonical.ts';
import { Breach, breach, expectRows, retried, unfit, type Rule } from './rules.ts';
import { Checkpoint, inParts, type SinkBench } from './sink-bench.ts';

type Given = unknown[] | AsyncIterable<unknown[]>;

const RECORD_TXID =
  'Record the txid in the target, in one transaction with the rows, and skip a txid that is not above it.';
const UNDER_LOCK =
  'Read the recorded txid inside the transaction that writes, under a lock, and not once in open. ' +
  'If the target takes only one writer, refuse the second in open, and give { exclusive: true }.';

function exactlyOnce({ options }: SinkBench): void {
  if (options.atLeastOnce) unfit('the sink is at least once, so a crash can double its rows.');
}

function needsParts(bench: SinkBench): void {
  if (!takesParts(bench.newSink())) unfit('the sink has no writeParts, so each txid must fit in memory.');
}

function needsRefusal({ place }: SinkBench): void {
  if (!place.refuse) unfit('the target has no refuse(n), by which to make a write fail halfway.');
}

/** What a run would wait for is no refusal. */
async function expectRefusal(work: Promise<unknown>, finding: string): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (error instanceof Breach) throw error;
    if (!isUnreachable(error)) return;
  }
  breach(finding);
}

/** The work may fail, but not hang. */
async function fails(work: Promise<unknown>): Promise<boolean> {
  try {
    await work;
    return false;
  } catch (error) {
    if (error instanceof Breach) throw error;
    return true;
  }
}

async function failHalfway(bench: SinkBench, form: (rows: unknown[]) => Given): Promise<void> {
  const process = new Checkpoint(bench).process();
  await process.write(1, bench.rows(1));
  const repair = await bench.place.refuse!(1500);
  if (!(await fails(process.write(2, form(bench.rows(2, 2001))))))
    breach('The target refused a row, but the write resolved.');
  if (!bench.options.atLeastOnce) await bench.expect('After a write that failed', bench.rows(1));
  await repair();
  await process.write(2, form(bench.rows(2, 2001)));
  const when = 'After a write that failed was made again';
  if (!bench.options.atLeastOnce) return bench.expect(when, bench.rows(1, 2001));
  const distinct = new Map((await bench.shown()).map((row) => [canonical(row), row]));
  expectRows(when, [...distinct.values()], bench.rows(1, 2001));
}

/** Three processes make one delivery at once and die. Then a fourth makes it. */
async function race(state: Checkpoint<unknown>, txid: number, rows: (index: number) => Given): Promise<void> {
  state.saved.txid = txid;
  const rivals = [0, 1, 2].map(() => state.process({ shares: true }));
  await Promise.all(rivals.map((rival, index) => fails(rival.write(txid, rows(index), { crash: true }))));
  for (const rival of rivals) await rival.close();
  const last = state.process();
  await retried(() => last.write(txid, rows(3)));
  await last.close();
}

export const SINK_RULES: Readonly<Record<string, Rule<SinkBench>>> = {
  write: {
    asks: 'Every row arrives, in order, over several runs and with gaps between txids.',
    mend:
      'Write all rows, and resolve only when they are durable. A sink that holds rows back calls flushIn, and shows ' +
      'them in flush. See too that rows() of the target gives them in the form that "row" makes.',
    async run(bench) {
      const state = new Checkpoint(bench);
      const process = state.process();
      const first = (): unknown[] => [...bench.rows(3), ...bench.rows(1, 2)];
      await process.write(1, first());
      await bench.expect('After the first write', first());
      await process.write(9, bench.rows(4));
      await process.write(10, bench.rows(5));
      await process.close();
      await state.run({ 200: bench.rows(6, 3000) });
      await bench.expect('After txids 1, 9, 10 and 200', [...first(), ...bench.rows(4, 3000)]);
    },
  },

  'equal rows': {
    asks: 'A row counts each time that it is given, even if it equals an earlier one.',
    mend: 'Tell a redelivery by its lineage and txid, not by its rows. Skip this rule for a sink that upserts by key.',
    async run(bench) {
      const twice = (): unknown[] => [...bench.rows(1), ...bench.rows(1)];
      await new Checkpoint(bench).run({ 1: twice(), 2: twice() });
      await bench.expect('After two txids with the same row twice', [...twice(), ...twice()]);
    },
  },

  reopen: {
    asks: 'An instance that was closed, as it is after a throw and when a run ends, can be opened again.',
    mend: 'Connect in open or on first use, not when the sink is made, and forget the connection in close.',
    async run(bench) {
      const state = new Checkpoint(bench);
      const sink = bench.newSink();
      for (const txid of [1, 2, 3]) {
        const process = state.process({ sink });
        await process.write(txid, bench.rows(txid));
        await process.close();
      }
      await bench.expect('After one instance served three runs', bench.rows(1, 3));
    },
  },

  redelivery: {
    asks: 'A txid that comes to the same instance again is skipped.',
    mend: RECORD_TXID,
    async run(bench) {
      exactlyOnce(bench);
      const process = new Checkpoint(bench).process();
      await process.write(1, bench.rows(1, 2), { crash: true });
      await process.write(1, bench.rows(1, 2), { crash: true });
      await process.write(1, bench.rows(1, 2));
      await process.write(2, bench.rows(3));
      await bench.expect('After txid 1 came three times', bench.rows(1, 3));
    },
  },

  crash: {
    asks: 'After a crash between a write and its record in the state, the next process skips that txid.',
    mend: `${RECORD_TXID} Memory is lost in a crash, and so is the mark of recordOnDelivery.`,
    async run(bench) {
      exactlyOnce(bench);
      const state = new Checkpoint(bench);
      await state.run({ 1: bench.rows(1, 2) }, { crash: true });
      await state.run({ 1: bench.rows(1, 2), 2: bench.rows(3) }, { crash: true });
      await state.run({ 2: bench.rows(3) }, { crash: true });
      await state.run({ 2: bench.rows(3), 3: bench.rows(4) });
      await bench.expect('After crashes that followed the writes of txids 1 and 2', bench.rows(1, 4));
    },
  },

  lineage: {
    asks: "After a restore, the old lineage's txids are still skipped, and the new one's are written.",
    mend: 'Keep one txid for each lineage and sink name. Take the lineage from the delivery, not from the context.',
    async run(bench) {
      exactlyOnce(bench);
      const state = new Checkpoint(bench);
      const { lineage } = state.saved;
      await state.run({ 6: bench.rows(1), 7: bench.rows(2) }, { crash: true });
      state.saved.lineage = randomUUID();
      await state.run({ 7: bench.rows(2) }, { lineage });
      await state.run({ 7: bench.rows(3) }, { crash: true });
      await state.run({ 7: bench.rows(3), 8: bench.rows(4) });
      await bench.expect('After txid 7 came under two lineages', bench.rows(1, 4));
    },
  },

  'state behind': {
    asks: 'A state that is an older copy is refused, since it would give new rows the txids that the target has seen.',
    mend: "In open, throw a LeisterError if the target's txid for this lineage is above context.committedTxid().",
    async run(bench) {
      exactlyOnce(bench);
      const state = new Checkpoint(bench);
      await state.run({ 1: bench.rows(1) });
      const backup = { ...state.saved };
      await state.run({ 3: bench.rows(2, 3) });
      Object.assign(state.saved, backup);
      await expectRefusal(
        state.run({ 2: bench.rows(4) }),
        'A state at txid 1 was let write to a target at txid 3.',
      );
      await bench.expect('After the refusal', bench.rows(1, 3));
    },
  },

  neighbours: {
    asks: 'The txids of another state, pipeline or sink are not taken as seen.',
    mend:
      'Keep one txid for each lineage and sink name. If the target takes only one state, refuse any other in open, ' +
      'and give { exclusive: true }.',
    async run(bench) {
      const { exclusive, atLeastOnce = false } = bench.options;
      const first = new Checkpoint(bench);
      const { lineage } = first.saved;
      await first.run({ 1: bench.rows(1), 5: bench.rows(2) }, { crash: !atLeastOnce });
      // The last two names join to the same text as the first's.
      const others = [
        {},
        { lineage, name: 'other' },
        { pipeline: 'other' },
        { lineage, pipeline: 'sho', name: 'pout' },
      ];
      for (const [index, identity] of others.entries()) {
        const run = new Checkpoint(bench, identity).run({ 1: bench.rows(3 + index) });
        await (exclusive ? expectRefusal(run, 'Another state was let write to an exclusive target.') : run);
      }
      await first.run(atLeastOnce ? { 6: bench.rows(7) } : { 5: bench.rows(2), 6: bench.rows(7) });
      const expected = exclusive ? [...bench.rows(1, 2), ...bench.rows(7)] : bench.rows(1, 7);
      const when = 'After four other states and sinks each gave their txid 1';
      // Rows that a crash left unflushed may show after those of the others.
      expectRows(when, await bench.shown(), expected);
    },
  },

  'side by side': {
    asks: 'Two sinks that write to one target at the same time both get all their rows in.',
    mend: 'Let each wait for the other, or throw an UnreachableError, so that it is tried again.',
    async run(bench) {
      if (bench.options.exclusive) unfit('the target is exclusive.');
      const lineage = randomUUID();
      const processes = ['out', 'other'].map((name) => new Checkpoint(bench, { name, lineage }).process());
      for (const txid of [1, 2, 3])
        await Promise.all(
          processes.map((one, i) => retried(() => one.write(txid, bench.rows(2 * txid + i)))),
        );
      expectRows('After two sinks wrote side by side', await bench.shown(), bench.rows(2, 7));
    },
  },

  superseded: {
    asks: 'A process that was paused and superseded, and wakes with a delivery in hand, doubles no row.',
    mend: UNDER_LOCK,
    async run(bench) {
      exactlyOnce(bench);
      const state = new Checkpoint(bench);
      const old = state.process();
      await old.write(1, bench.rows(1));
      const successor = state.process();
      if (bench.options.exclusive) {
        if (!(await fails(successor.open()))) breach('A second instance was let open an exclusive target.');
        await old.close();
      }
      await successor.write(2, bench.rows(2));
      await successor.write(3, bench.rows(3));
      // The second try opens the sink afresh, with the mark that it last saw.
      for (let tries = 0; tries < 2; tries++) await fails(old.write(2, bench.rows(2)));
      await old.close();
      await retried(() => successor.write(4, bench.rows(4), { crash: true }));
      await retried(() => successor.write(4, bench.rows(4)));
      await bench.expect('After the old process wrote txid 2, behind its successor', bench.rows(1, 4));
    },
  },

  rivals: {
    asks: 'Processes that make the same delivery at once write it once.',
    mend: UNDER_LOCK,
    async run(bench) {
      exactlyOnce(bench);
      const state = new Checkpoint(bench);
      for (const txid of [1, 2, 3]) {
        await race(state, txid, () => bench.rows(50 * txid, 50 * txid + 49));
      }
      await bench.expect('After three processes made each delivery at once', bench.rows(50, 199));
    },
  },

  'failed write': {
    asks: 'A write that fails halfway throws and leaves nothing, not even its txid.',
    mend: 'Write the rows and the txid in one transaction, roll it back on an error, and let the error through.',
    async run(bench) {
      needsRefusal(bench);
      await failHalfway(bench, (rows) => rows);
    },
  },

  parts: {
    asks: 'A txid in parts is written once, however its redeliveries are cut.',
    mend: 'Let write and writeParts share one record of txids, and do not depend on where parts end.',
    async run(bench) {
      needsParts(bench);
      const state = new Checkpoint(bench);
      const { atLeastOnce } = bench.options;
      const first = state.process();
      if (!atLeastOnce) await first.write(1, inParts(bench.rows(1, 500), 100), { crash: true });
      await first.write(1, inParts(bench.rows(1, 500), 77), { crash: !atLeastOnce });
      await first.close();
      if (!atLeastOnce) await state.run({ 1: bench.rows(1, 500), 2: bench.rows(501, 503) }, { crash: true });
      const last = state.process();
      await last.write(2, inParts(bench.rows(501, 503), 1));
      await last.write(3, inParts(bench.rows(504, 506), 2));
      await bench.expect('After txids came whole and in parts', bench.rows(1, 506));
    },
  },

  'failed parts': {
    asks: 'If the loop over the parts throws, no row of that txid shows, and the txid is not recorded.',
    mend: 'Commit the rows and the txid only after the loop has ended, and let its error through.',
    async run(bench) {
      needsParts(bench);
      exactlyOnce(bench);
      const process = new Checkpoint(bench).process();
      await process.write(1, bench.rows(1));
      for (const [txid, given] of [
        [2, 1],
        [3, 3],
      ] as const) {
        const held = 1 + 30 * (txid - 2);
        const parts = inParts(bench.rows(held + 1, held + 30), 10, async (part) => {
          if (!bench.options.readerWaits)
            await bench.expect('In the middle of the loop', bench.rows(1, held));
          if (part === given) throw new Error('The rest of the txid cannot be read.');
        });
        if (!(await fails(process.write(txid, parts)))) breach('The loop threw, but writeParts resolved.');
        await bench.expect(`After the loop threw behind part ${given} of 3`, bench.rows(1, held));
        await process.write(txid, inParts(bench.rows(held + 1, held + 30), 7));
        await bench.expect('After that txid came again', bench.rows(1, held + 30));
      }
    },
  },

  'refused part': {
    asks: 'A row that the target refuses in a late part leaves nothing of the earlier parts.',
    mend: 'Write all parts and the txid in one transaction, roll it back on an error, and let the error through.',
    async run(bench) {
      needsParts(bench);
      needsRefusal(bench);
      await failHalfway(bench, (rows) => inParts(rows, 300));
    },
  },

  'rivals in parts': {
    asks: 'Processes that make the same delivery at once, in different parts, write it once.',
    mend: UNDER_LOCK,
    async run(bench) {
      needsParts(bench);
      exactlyOnce(bench);
      await race(new Checkpoint(bench), 1, (index) => inParts(bench.rows(1, 60), 7 + index));
      await bench.expect('After three processes made one delivery at once', bench.rows(1, 60));
    },
  },

  flush: {
    asks: 'Rows that are held back for a flush are durable, and the next process shows them without a redelivery.',
    mend:
      'Do not hold rows in memory: once write resolves, they never come again. Stage them in the target, and in ' +
      'open finish what is staged, or call flushIn.',
    async run(bench) {
      const state = new Checkpoint(bench);
      const killed = state.process();
      if (!killed.sink.flush) unfit('the sink has no flush, and so holds no rows back.');
      await killed.write(1, bench.rows(1, 2), { unflushed: true });
      await killed.write(2, bench.rows(3), { unflushed: true });
      // A killed process closes nothing, but no other way frees its lock.
      if (bench.options.exclusive) await killed.close();
      const next = state.process();
      await retried(() => next.flush());
      await bench.expect('After a crash before the flush, and a new start', bench.rows(1, 3));
      await next.write(3, bench.rows(4), { unflushed: true });
      await next.write(4, bench.rows(5));
      await bench.expect('After the next flush', bench.rows(1, 5));
    },
  },

  check: {
    asks: 'check passes on a sound target, writes nothing, and does not disturb a run that is writing.',
    mend: 'In check, only read, take no lock, and use a connection of its own, which it closes.',
    async run(bench) {
      if (!bench.newSink().check) unfit('the sink has no check, so a deploy cannot prove it first.');
      const state = new Checkpoint(bench);
      await bench.unchanged(() => state.check(bench.newSink()));
      await bench.expect('After check on an empty target', []);
      const process = state.process();
      await process.write(1, bench.rows(1));
      for (const sink of [bench.newSink(), process.sink]) await bench.unchanged(() => state.check(sink));
      await process.write(2, bench.rows(2));
      await bench.expect('After check beside a run', bench.rows(1, 2));
    },
  },
};
