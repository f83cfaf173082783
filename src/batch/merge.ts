// Rows that several tasks have worked on, put back in the order that one task would have given them.
import { compareText } from '../base/key.ts';
import type { SinkRun } from './protocol.ts';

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

/** The runs as parts of the outbox. */
export function mergeSinkRuns(all: readonly SinkRun[], partRows: number): { sink: string; rows: string }[] {
  const parts: { sink: string; rows: string }[] = [];
  for (const sink of new Set(all.map((run) => run.sink))) {
    const runs = all
      .filter((run) => run.sink === sink)
      .map((rows) => ({
        rows,
        index: 0,
        wave: rows.turns[0]!,
        turn: rows.turns[1]!,
        order: rows.orders[0]!,
      }));
    const texts: string[] = [];
    while (runs.length > 0) {
      const run = earliest(runs);
      const { rows } = run;
      texts.push(rows.texts[run.index++]!);
      if (run.index === rows.texts.length) runs.splice(runs.indexOf(run), 1);
      run.wave = rows.turns[2 * run.index]!;
      run.turn = rows.turns[2 * run.index + 1]!;
      run.order = rows.orders[run.index]!;
      if (texts.length >= partRows || runs.length === 0)
        parts.push({ sink, rows: `[${texts.splice(0).join(',')}]` });
    }
  }
  return parts;
}
