// Rows that several tasks have worked on, put back in the order that one task would have given them.
import { compareText } from '../base/key.ts';
import type { OutboxPart } from '../contracts/store.ts';
import { PartWriter } from './chain/part-writer.ts';
import type { Report, SinkRows, SinkRun } from './protocol.ts';
import { unspool } from './spill/spool.ts';

/** One sender's rows, at the next of them. See `Lane` for the wave and the turn. */
export interface SenderRows {
  readonly wave: number;
  readonly turn: number;
  readonly order: string;
}

/** The run whose row is next. No run's own order changes, so neither does any key's. */
export function earliest<R extends SenderRows>(runs: readonly R[]): R {
  let first = runs[0]!;
  for (let i = 1; i < runs.length; i++) {
    const run = runs[i]!;
    if ((run.wave - first.wave || run.turn - first.turn || compareText(run.order, first.order)) < 0)
      first = run;
  }
  return first;
}

/** Goes through the rows of one run, which come in lots. */
function* rowsOf(lots: readonly (SinkRun | SinkRows)[]): Generator<SenderRows & { text: string }, undefined> {
  for (const lot of lots) {
    const { texts, turns, orders } = 'kind' in lot ? unspool(lot) : lot;
    for (let i = 0; i < texts.length; i++)
      yield { text: texts[i]!, wave: turns[2 * i]!, turn: turns[2 * i + 1]!, order: orders[i]! };
  }
}

/** The reports' runs as parts of the outbox. `early` is what was sent of them before. */
export function* mergeSinkRuns(
  reports: readonly Report[],
  early: readonly SinkRows[],
  partRows: number,
): Generator<OutboxPart> {
  const all = reports.flatMap(({ task, sinkRuns }) =>
    sinkRuns.map((last, run) => {
      const lots = early.filter((one) => one.task === task && one.run === run);
      return { sink: last.sink, rest: rowsOf([...lots.sort((a, b) => a.index - b.index), last]) };
    }),
  );
  for (const sink of new Set(all.map((run) => run.sink))) {
    const runs = all.flatMap(({ sink: own, rest }) => {
      const first = own === sink ? rest.next().value : undefined;
      return first ? { ...first, rest } : [];
    });
    const parts: OutboxPart[] = [];
    const writer = new PartWriter(sink, partRows, (part) => parts.push(part));
    while (runs.length > 0) {
      const run = earliest(runs);
      writer.add(run.text);
      const next = run.rest.next().value;
      if (next) Object.assign(run, next);
      else runs.splice(runs.indexOf(run), 1);
      if (runs.length === 0) writer.seal();
      if (parts.length > 0) yield parts.pop()!;
    }
  }
}
