// What a run says when it ends: what it did, what it set aside, and what time kept it from doing.
import { formatDuration, formatRoughly } from '../base/duration.ts';
import type { LateRows } from '../contracts/events.ts';
import type { OpenWindows, RunSummary } from '../inspect/summary.ts';
import { elapsed, grouped, isoTime, plural, shellWord } from './words.ts';

export function summaryLines(summary: RunSummary, elapsedMs: number): string[] {
  return [
    headline(summary, elapsedMs),
    ...letterLines(summary),
    ...summary.openWindows.filter(({ windows }) => windows > 0).map(openWindowsMessage),
    ...summary.waitingRows.filter(({ rows }) => rows > 0).map(waitingRowsMessage),
    // The warnings come last, where they are seen.
    ...summary.late.filter(({ late }) => late > 0).map(lateMessage),
  ];
}

function headline({ pipeline, state, fromTxid, txid, rows, stopped }: RunSummary, elapsedMs: number): string {
  const rate = rows >= 1000 ? ` (${grouped((rows * 1000) / elapsedMs)} rows/s)` : '';
  const read = rows > 0 ? `read ${plural(rows, 'row')} in ${elapsed(elapsedMs)}${rate}` : 'read no new rows';
  const did = [...(fromTxid > 0 ? [`resumed at txid ${fromTxid}`] : []), read].join(' and ');
  const end = stopped ? '\nStopped; the next run resumes there.' : '';
  return `${pipeline}: ${did}. ${state} is at txid ${txid}.${end}`;
}

function letterLines({ state, deadLetters, deadLettersKept, retried }: RunSummary): string[] {
  const reasons = Object.entries(deadLetters).filter(([, count]) => count > 0);
  const added = reasons.reduce((sum, [, count]) => sum + count, 0);
  const lines = retried > 0 ? [`Took ${plural(retried, 'dead letter')} back into the pipeline.`] : [];
  if (added === 0 && deadLettersKept === 0) return lines;
  const kinds = reasons.map(([reason, count]) => `${grouped(count)} ${reason}`).join(', ');
  const inAll = deadLettersKept > added ? `, ${grouped(deadLettersKept)} in all` : '';
  const count =
    added > 0
      ? `Set aside ${plural(added, 'dead letter')} (${kinds})${inAll}.`
      : `The state keeps ${plural(deadLettersKept, 'dead letter')} from earlier runs.`;
  return [...lines, `${count} To list them: leister dead-letters --state ${shellWord(state)}`];
}

function openWindowsMessage(open: OpenWindows): string {
  const are = open.windows === 1 ? 'is' : 'are';
  return heldBack(`${plural(open.windows, 'window')} of "${open.name}" ${are} still open`, open);
}

function waitingRowsMessage(waiting: RunSummary['waitingRows'][number]): string {
  const are = waiting.rows === 1 ? 'is' : 'are';
  return heldBack(`${plural(waiting.rows, 'row')} of "${waiting.name}" ${are} still waiting`, waiting);
}

function heldBack(what: string, { watermark, heldBy, side }: Omit<OpenWindows, 'windows'>): string {
  const advice = 'If the input is complete, run with --drain.';
  if (watermark === null && heldBy === null && !side) return `${what}. ${advice}`;
  const where =
    watermark === null ? 'there is no watermark yet' : `the watermark is at ${isoTime(watermark)}`;
  const by = [
    side && `its ${side} side`,
    heldBy && `${heldBy.partition} of source "${heldBy.source}"`,
  ].filter(Boolean);
  const held = by.length > 0 ? `, held back by ${by.join(', ')}` : '';
  return `${what}: ${where}${held}.\n  Later rows move the watermark. ${advice}`;
}

export const mostAreLate = ({ late, seen }: LateRows): boolean => late * 2 > seen;

export function lateMessage(rows: LateRows): string {
  const { operator, seen, late, claimed, lagMs, worst } = rows;
  const loud = mostAreLate(rows);
  const fate = claimed ? 'went to the late() stream' : 'went to the dead letters';
  const lines = [
    `${loud ? 'WARNING: MOST ROWS WERE LATE. ' : ''}${grouped(late)} of ${plural(seen, 'row')} ` +
      `${late === 1 ? 'was' : 'were'} late at "${operator}" and ${fate}.`,
  ];
  if (worst) {
    const after = worst.raisedBy ? ` after ${worst.raisedBy} had pushed the watermark past it` : '';
    lines.push(
      `The lag is ${formatDuration(lagMs)}; a lag of ${lagInWords(worst.lagMs)} would have kept every row.`,
      `Furthest behind was ${worst.origin}, read${after || ' below the watermark'}.`,
    );
  }
  if (worst && !worst.raisedBy) {
    lines.push(
      'Where idleAfter or advanceAfter moves time on during a pause, raise that instead of the lag.',
    );
  }
  if (loud) {
    lines.push(
      'The results leave these rows out. The input may be shuffled or newest first: sort it by time or',
      'raise the lag, then run on new state, because a saved watermark never falls.',
    );
  }
  return lines.join('\n  ');
}

/** Exact, and also rounded up to a unit that one can picture. Both are valid as a `lag`. */
function lagInWords(ms: number): string {
  const exact = formatDuration(ms);
  const rounded = formatRoughly(ms);
  return rounded === exact ? exact : `${exact} (or, rounded up, ${rounded})`;
}
