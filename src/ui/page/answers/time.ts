// What keeps event time from moving on.
import type { Overview, Partition, Saved, State } from '../../shapes.ts';
import { ago, clipped, duration, plural, quoted, watermarkText } from '../words.ts';
import { answer, highest, isDormant, ofTopology, sentences, type Answer, type Finding } from './finding.ts';
import { lettersLately } from './letters.ts';
import { isBehind } from './pace.ts';

const STALLED_MS = 10_000;
/** Partitions that all give rows are never quite level. */
const TRAILS_MS = 60_000;

interface Wait extends Answer {
  readonly advice?: string;
  /** Set where the input is at fault, and not the pipeline's pace or a quiet moment. */
  readonly culprit?: string;
}

/** A count that is not known yet is `null`, and may be anything. */
const waitingStates = ({ states }: Saved): State[] =>
  states.filter(
    ({ stalledMs, openWindows, waitingRows }) => stalledMs !== null && (openWindows || waitingRows !== 0),
  );

/** The states for which a partition is marked as holding back. Between live partitions that changes by the second. */
export function heldStates({ states }: Saved): State[] {
  return states.filter(
    ({ heldBy, behindMs, stalledMs }) =>
      heldBy && ((behindMs ?? Infinity) >= TRAILS_MS || stalledMs! >= STALLED_MS),
  );
}

function contentsOf({ name, side, openWindows, waitingRows }: State): string {
  const count = openWindows
    ? plural(openWindows, 'open window')
    : waitingRows
      ? plural(waitingRows, 'waiting row')
      : null;
  return count ? `“${name}” has ${count}${side ? `, and its ${side} side is behind` : ''}.` : '';
}

/** Lag alone does not show it, since half a line at a file's end is never read. */
const isCatchingUp = ({ behindMs }: Overview, holders: readonly Partition[]): boolean =>
  (behindMs ?? 0) > 0 && holders.some(({ lag }) => lag?.amount);

/** With the source's own notice, which has the path. */
function whyEmpty({ problems }: Overview, source: string): string {
  const notice = problems.find(({ message }) => message.startsWith(`Source "${source}" `));
  return sentences('It has no file or partition.', notice && clipped(notice.message, 300));
}

function waitOf(state: State, overview: Overview, store: Saved): Wait {
  const { kind, status, rowsPerSecond, timeMs } = overview;
  const { name, watermark, heldBy, behindMs, emptySources, idleAfterMs } = state;
  const what = contentsOf(state);
  const at = watermark !== null && `The watermark is at ${watermarkText(watermark)} UTC.`;
  const passes =
    idleAfterMs !== null && `Its idleAfter passes it after ${duration(idleAfterMs)} without a row.`;
  const isHeld = heldStates(store).includes(state);
  if (!isHeld && emptySources.length === 0 && state.stalledMs! < STALLED_MS && watermark !== null)
    return answer('ok', 'Time is moving on', what, at);

  // Neither idleAfter nor --drain helps with rows that are there and have not been read.
  const unread = answer(
    'warn',
    'Waiting for the pipeline',
    what,
    'The watermark moves only as input is read and committed.',
  );
  if (kind === 'pipeline' && (status === 'failing' || (isBehind(overview) && rowsPerSecond === 0)))
    return unread;
  if (emptySources.length > 0) {
    const sources = `${emptySources.length === 1 ? 'source' : 'sources'} ${quoted(emptySources)}`;
    const isListed = store.sources.some((one) => one.name === emptySources[0] && one.partitions === 0);
    return {
      ...answer(
        'warn',
        `Waiting for ${sources}`,
        isListed ? whyEmpty(overview, emptySources[0]!) : 'It has given no row yet.',
        what,
        passes,
      ),
      advice: 'Check its path or topic, and that its producer runs.',
      culprit: `source:${emptySources[0]}`,
    };
  }
  if (isHeld) {
    const holders = store.partitions.filter(({ holds }) => holds.includes(name));
    const isUnread = kind === 'store' ? store.backlog : isCatchingUp(overview, holders);
    if (isUnread) return unread;
    const lastRowMs = highest(holders, (one) => one.lastRowMs)?.lastRowMs ?? null;
    const trickles = lastRowMs !== null && timeMs - lastRowMs < STALLED_MS;
    const others = holders.length > 1 ? ` and ${plural(holders.length - 1, 'other')}` : '';
    const last =
      lastRowMs === null ? 'It has given no row yet' : `Its last row came ${ago(lastRowMs, timeMs)}`;
    const gap = behindMs === null ? '' : `, and it is ${duration(behindMs)} behind the furthest`;
    return {
      ...answer(
        'warn',
        `Waiting for ${clipped(heldBy!.partition, 60)}${others}`,
        `${last}${gap}.`,
        what,
        passes,
      ),
      advice: trickles
        ? 'Its rows are older than the others’. Check whether its producer lags, or has a wrong clock or time zone.'
        : sentences(
            'Check whether its producer has stopped.',
            !passes && 'If it is rightly quiet, set idleAfter to pass it.',
          ),
      culprit: `source:${heldBy!.source}`,
    };
  }
  if (kind === 'store' ? store.backlog : isBehind(overview)) return unread;
  // A drain or advanceAfter would close the windows without those rows.
  if (lettersLately(overview))
    return answer(
      'warn',
      'Its rows may be among the dead letters',
      what,
      'A row that is set aside moves no watermark.',
    );
  if (watermark === null)
    return answer(
      'warn',
      'There is no watermark yet',
      what,
      'Every source and partition must give a row first.',
    );
  return {
    ...answer('plain', 'Waiting for later rows', what, at),
    advice: 'If the input is complete, run with --drain. If it is only quiet, set advanceAfter.',
  };
}

/** Worst first, and then those that have stood still for longest. */
function waitsOf(overview: Overview): Wait[] {
  const { store } = overview;
  if (!store || ofTopology(overview)) return [];
  const rank = ({ culprit, tone }: Wait): number => (culprit ? 0 : ['warn', 'plain', 'ok'].indexOf(tone) + 1);
  return waitingStates(store)
    .toSorted((a, b) => b.stalledMs! - a.stalledMs!)
    .map((state) => waitOf(state, overview, store))
    .sort((a, b) => rank(a) - rank(b));
}

export function whyOpen(overview: Overview): Answer {
  const { store } = overview;
  if (ofTopology(overview)) return answer('plain', 'No watermarks here', 'Only a pipeline has them.');
  if (!store) return answer('plain', 'Not known', 'The store has not been read.');
  if (store.states.every(({ stalledMs }) => stalledMs === null))
    return answer('plain', 'There are no windows', 'Nothing here waits for a watermark.');
  if (store.rebuild) return answer('plain', 'Waiting for the rebuild', 'Time stands still until that ends.');
  const [wait] = waitsOf(overview);
  if (!wait) return answer('ok', 'None is open', 'Nothing waits for the watermark now.');
  // A culprit's advice is at the top of the page.
  return answer(wait.tone, wait.headline, wait.detail, !wait.culprit && wait.advice);
}

export function timeFindings(overview: Overview): Finding[] {
  if (overview.store?.rebuild) return [];
  const waits = waitsOf(overview).filter(({ culprit }) => culprit);
  // One partition may hold many states back.
  return waits
    .filter(({ headline }, i) => waits.findIndex((one) => one.headline === headline) === i)
    .map(({ headline, detail, advice, culprit }) => ({
      id: `time ${headline}`,
      level: 'warn',
      headline: headline.replace('Waiting', 'Results are waiting'),
      detail,
      advice,
      component: culprit,
      panel: 'partitions-card',
    }));
}

/** After so long without a row, an input that is removed has probably been tidied away. */
const VANISHED_MS = 3_600_000;

export function inputFindings(overview: Overview, others: readonly Finding[]): Finding[] {
  const { store, timeMs } = overview;
  if (!store || isDormant(overview)) return [];
  return store.sources.flatMap(({ name, partitions, vanished, lastVanished }): Finding[] => {
    const where = { id: `input ${name}`, component: `source:${name}`, panel: 'partitions-card' };
    if (lastVanished) {
      const { partition, lastRowMs } = lastVanished;
      const more = vanished > 1 ? ` and ${plural(vanished - 1, 'other')} have` : ' has';
      return [
        {
          ...where,
          level: partitions === 0 || timeMs - lastRowMs < VANISHED_MS ? 'warn' : 'note',
          headline: `${clipped(partition, 60)}${more} vanished from source “${name}”`,
          detail: sentences(
            `Its last row came ${ago(lastRowMs, timeMs)}, and what was read of it stays counted.`,
            partitions === 0 && 'The source has nothing left to read from.',
          ),
          advice: 'If it was not removed on purpose, check the path, the mount or the topic.',
        },
      ];
    }
    if (partitions !== 0 || others.some(({ component }) => component === where.component)) return [];
    return [
      {
        ...where,
        level: 'warn',
        headline: `Source “${name}” has no input`,
        detail: whyEmpty(overview, name),
        advice: 'Check its path or topic, and that its producer runs.',
      },
    ];
  });
}
