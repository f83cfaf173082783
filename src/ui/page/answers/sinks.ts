// Rows that a sink has not taken, and calls that do not return.
import type { Overview, Undelivered } from '../../shapes.ts';
import { bytes, clipped, plural, wholeSeconds } from '../words.ts';
import { sentences, type Finding } from './finding.ts';

/** A txid or two is always on its way. */
const DUE_MS = 5000;

export const isUnattended = ({ store }: Overview): boolean =>
  ['none', 'silent'].includes(store?.run.status ?? '');

/** Those that are more than on their way. */
export function backlogsOf(overview: Overview): Undelivered[] {
  return (overview.store?.undelivered ?? []).filter(
    ({ cause, ageMs }) => cause !== null || (ageMs ?? Infinity) >= DUE_MS || isUnattended(overview),
  );
}

export function sinkFindings(overview: Overview): Finding[] {
  return backlogsOf(overview).map(({ sink, txids, bytes: size, ageMs, cause, bytesMax }): Finding => {
    const isFull = bytesMax !== null && size > bytesMax;
    const age = ageMs === null ? '' : `, the oldest for ${wholeSeconds(ageMs)}`;
    return {
      id: `backlog ${sink}`,
      level: cause === null ? 'warn' : 'bad',
      headline: `Sink ${sink} has not taken its rows`,
      detail: sentences(
        `${plural(txids, 'txid')} (${bytes(size)}) ${txids === 1 ? 'waits' : 'wait'} in the state${age}.`,
        bytesMax !== null &&
          (isFull
            ? `That is over the limit of ${bytes(bytesMax)}, so no more input is read.`
            : `Input is still read until that reaches ${bytes(bytesMax)}.`),
        cause !== null && `Cause: ${clipped(cause, 400)}`,
      ),
      advice: isUnattended(overview)
        ? 'Make sure that its target is up, and run the pipeline, which delivers them. None is lost.'
        : 'Check its target. The rows are delivered when it takes them again, and none is lost.',
      component: `sink:${sink}`,
      panel: 'backlogs-card',
    };
  });
}

export function hungFindings(overview: Overview): Finding[] {
  // A run that dies takes no note back.
  if (isUnattended(overview)) return [];
  // The oldest come first, and one stands for all of a component's tasks.
  const oldest = (overview.store?.hungCalls ?? []).filter(
    (call, i, all) => all.findIndex(({ component }) => component === call.component) === i,
  );
  return oldest.map(({ component, call, ageMs }) => ({
    id: `hung ${component}`,
    level: 'bad',
    headline: `A call hangs in ${clipped(component, 80)}`,
    detail: `${clipped(call, 400)} has not returned for ${wholeSeconds(ageMs)}.`,
    advice: 'Check what it waits for. Leister cannot end a call, so give it a time limit of its own.',
    component,
    panel: 'backlogs-card',
  }));
}
