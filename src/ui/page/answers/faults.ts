// The spouts, bolts and workers that fail, and what the run has recovered from.
import type { Fault, Overview, Recovery } from '../../shapes.ts';
import { ago, clipped, percent } from '../words.ts';
import { sentences, titleOf, type Finding } from './finding.ts';

const RECOVERY_SHOWN_MS = 86_400_000;

const causeText = (cause: string | null): string | null =>
  cause && clipped(cause.split('\n', 1)[0]!, 300).replace(/(?<![.!?…])$/, '.');

export function faultFindings({ faults, components, timeMs }: Overview): Finding[] {
  return faults.map((fault, i) => {
    const part = components.find(({ id }) => id === fault.component);
    const { headline, what, advice } = inWords(fault, part && titleOf(part));
    return {
      id: `fault ${fault.kind} ${fault.component ?? i}`,
      level: 'bad',
      headline,
      detail: sentences(what, `It was first seen ${ago(fault.sinceMs, timeMs)}.`),
      advice,
      component: part?.id,
      panel: fault.kind === 'timeouts' ? 'components-card' : 'problems-card',
    };
  });
}

function inWords(
  { kind, share, cause }: Fault,
  title: string | undefined,
): { headline: string; what: string; advice: string } {
  const recent = `${percent(share ?? 0)} of recent tuples`;
  switch (kind) {
    case 'fails':
      return {
        headline: title ? `${title} fails its tuples` : 'Most tuples fail',
        what: sentences(`${recent} failed.`, causeText(cause) ?? 'No reason was given.'),
        advice: cause
          ? 'Mend the cause. A spout that replays will send them again.'
          : 'Look for collector.fail or FailedError in its code. Give the error a message to see it here.',
      };
    case 'timeouts':
      return {
        headline: title ? `${title} does not ack its tuples in time` : 'Most tuples time out',
        what: `${recent} timed out or failed.`,
        advice:
          'Ack or fail each tuple on every path. If it is only slow, set topology.max.spout.pending or raise topology.message.timeout.secs.',
      };
    case 'crashes':
      return {
        headline: title ? `${title} crashes its worker` : 'A worker crashes',
        what: causeText(cause)!,
        advice: 'Mend the cause. The run ends after topology.worker.max.restarts restarts in a row.',
      };
  }
}

/** The latest of each kind. */
export function recoveryFindings({ kind, recoveries, timeMs }: Overview): Finding[] {
  const from: Record<Recovery['after'], string> = {
    crash: 'a crash',
    failures: kind === 'topology' ? 'failing tuples' : 'failed attempts',
    restart: "a worker's crash",
  };
  return recoveries
    .filter((one) => one === recoveries.find(({ after }) => after === one.after))
    .filter((one) => timeMs - one.timeMs < RECOVERY_SHOWN_MS)
    .map(({ after, txid, cause, timeMs: whenMs }) => ({
      id: `recovery ${after}`,
      level: 'note',
      headline: `Recovered from ${from[after]} ${ago(whenMs, timeMs)}`,
      detail: sentences(
        after === 'crash' && 'The run before this one was killed, failed or was taken over.',
        causeText(cause),
        after === 'restart' && 'The worker was restarted.',
        txid !== null && `It went on from txid ${txid}, and nothing committed was lost.`,
      ),
    }));
}
