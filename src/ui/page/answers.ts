// The four questions at the top of the page, answered from the figures.
import type { Component, Overview, Point, Saved } from '../shapes.ts';
import type { Tone } from './dom.ts';
import { ago, clipped, duration, watermarkText, lagText, percent, plural, short } from './words.ts';

export interface Answer {
  readonly tone: Tone;
  readonly headline: string;
  readonly detail: string;
}

/** A batch may rightly take a second or two. */
const BEHIND_MS = 5000;
const STALLED_MS = 10_000;
const RECENT_MS = 300_000;
const TREND_POINTS = 20;
export const BUSY = 0.8;

const answer = (
  tone: Tone,
  headline: string,
  ...sentences: (string | false | null | undefined)[]
): Answer => ({
  tone,
  headline,
  detail: sentences.filter(Boolean).join(' '),
});
const wholeSeconds = (ms: number): string => duration(Math.max(1, Math.round(ms / 1000)) * 1000);
const highest = <T>(items: readonly T[], read: (item: T) => number | null): T | undefined =>
  items.toSorted((a, b) => (read(b) ?? -1) - (read(a) ?? -1))[0];
const titleOf = ({ kind, name }: Component): string =>
  kind === 'store'
    ? 'The commit'
    : kind === 'operators'
      ? 'The operators'
      : `${kind[0]!.toUpperCase()}${kind.slice(1)} ${name}`;

export const isBehind = ({ behindMs }: Overview): boolean => (behindMs ?? 0) >= BEHIND_MS;

/** The component that the last failed attempt is blamed on, while the pipeline retries. */
export function failingPart({ status, problems, components }: Overview): Component | undefined {
  const last = status === 'failing' ? problems.find(({ level }) => level === 'error') : undefined;
  return components.find(({ id }) => id === last?.component);
}

/** Also true of a topology's saved state, whose commits count no rows and which has no sources. */
export const ofTopology = ({ kind, store }: Overview): boolean =>
  kind === 'topology' || store?.states[0]?.kind === 'stateful bolt of a topology';

export function keepingUp(overview: Overview, history: readonly Point[]): Answer {
  const { kind, status, store, components, rowsPerSecond, behindMs, load, timeMs } = overview;
  const rate = `${short(rowsPerSecond)} ${kind === 'topology' ? 'tuples' : 'rows'} a second`;
  if (kind === 'store') {
    if (!store || status === 'failing') return answer('bad', 'Not known', 'The store cannot be read.');
    if (store.committedMs === null) return answer('plain', 'Nothing is committed yet');
    const last = `Txid ${store.txid} was committed ${ago(store.committedMs, timeMs)}`;
    if (ofTopology(overview)) return answer('plain', 'Not seen from outside', `${last}.`);
    if (store.backlog) return answer('warn', 'Behind', `${last}, and left rows unread.`);
    if (rowsPerSecond > 0) return answer('ok', 'Yes', `${rate}. ${last}.`);
    return answer('plain', 'Idle or stopped', `${last}, with no rows left unread.`);
  }
  if (kind === 'topology') {
    const spout = highest(
      components.filter(({ kind }) => kind === 'spout'),
      ({ backPressure }) => backPressure,
    );
    const held = spout?.backPressure ?? 0;
    if (held < 0.5) return answer('ok', 'Yes', `${rate}, and the spouts are free to emit.`);
    return answer(
      'warn',
      'No, it is held back',
      `${rate}. ${titleOf(spout!)} waits for the bolts ${percent(held)} of the time.`,
    );
  }
  if (status === 'standby') return answer('plain', 'Standing by', 'It takes over when the state is free.');
  const since = wholeSeconds(behindMs ?? 0);
  if (status === 'failing')
    return answer(
      'bad',
      'No, it is retrying',
      `It was last caught up ${since} ago. Nothing committed is lost.`,
    );
  if (isBehind(overview))
    return answer('warn', `Behind for ${since}`, `${rate}.`, backlogOf(components, history));
  if (rowsPerSecond === 0 && (load ?? 0) < BUSY)
    return answer('ok', 'Yes, waiting for input', 'Every row so far is committed.');
  return answer('ok', 'Yes', `${rate}${load === null ? '' : `, working ${percent(load)} of the time`}.`);
}

function backlogOf(components: readonly Component[], history: readonly Point[]): string | undefined {
  const source = highest(components, ({ lag }) => lag?.amount ?? null);
  if (!source?.lag?.amount) return undefined;
  const left = `${source.name} has ${lagText(source.lag)} left`;
  const points = history.slice(-TREND_POINTS).filter(({ lag }) => Object.hasOwn(lag, source.name));
  const [first, last] = [points[0], points.at(-1)];
  const gained = first && last ? first.lag[source.name]! - last.lag[source.name]! : 0;
  if (gained === 0) return `${left}.`;
  if (gained < 0) return `${left}, and that is growing.`;
  return `${left}: about ${wholeSeconds((source.lag.amount / gained) * (last!.timeMs - first!.timeMs))} at this pace.`;
}

export function whereSlow(overview: Overview): Answer {
  const { kind, status, components, load } = overview;
  if (kind === 'store')
    return answer(
      'plain',
      'Not seen from outside',
      'Only the running process knows. Start it with --ui PORT.',
    );
  const busiest = highest(components, ({ capacity }) => capacity);
  const share = busiest?.capacity ?? 0;
  if (status === 'failing' && share < BUSY) {
    const part = failingPart(overview);
    if (!part) return answer('bad', 'In retries', 'The batch fails, and everything waits for its next try.');
    return answer('bad', titleOf(part), 'It fails, and the rest waits for its next try.');
  }
  if (isBehind(overview) && share < 0.01) {
    return answer(
      'warn',
      'Not measured yet',
      'A worker thread reports its time between calls. Look for a slow or endless call in your code.',
    );
  }
  if (!busiest || share < 0.01) return answer('ok', 'Nowhere', 'Nothing is busy for even 1% of the time.');
  if (share < BUSY && ((load ?? 0) < 0.9 || share < 0.25)) {
    return answer(
      'ok',
      'Nowhere',
      `The busiest is ${titleOf(busiest).replace(/^./, (c) => c.toLowerCase())}, at work ${percent(share)} of the time.`,
    );
  }
  const advice = {
    source: 'Its read() takes the time.',
    operators: 'More --workers help if there are several partitions.',
    state: 'More --workers share out its keys.',
    store: 'The store takes the time.',
    sink: 'The next batch waits for its write().',
    spout: '',
    bolt: 'Give it more tasks and workers.',
  }[busiest.kind];
  return answer('warn', titleOf(busiest), `At work ${percent(share)} of the time.`, advice);
}

export function whyOpen(overview: Overview): Answer {
  const { kind, status, store, rowsPerSecond, timeMs } = overview;
  if (ofTopology(overview)) return answer('plain', 'No watermarks here', 'Only a pipeline has them.');
  const timed = store?.states.filter(({ stalledMs }) => stalledMs !== null) ?? [];
  if (!store || timed.length === 0)
    return answer('plain', 'There are no windows', 'Nothing here waits for a watermark.');
  // A count that is not known yet is `null`, and may be anything.
  const waiting = timed.filter(({ openWindows, waitingRows }) => openWindows || waitingRows !== 0);
  const state = highest(waiting, ({ stalledMs }) => stalledMs);
  if (!state) return answer('ok', 'None is open', 'Nothing waits for the watermark now.');

  const { name, watermark, heldBy, side, openWindows, waitingRows } = state;
  const count = openWindows
    ? plural(openWindows, 'open window')
    : waitingRows
      ? plural(waitingRows, 'waiting row')
      : null;
  const what = count && `“${name}” has ${count}${side ? `, and its ${side} side is behind` : ''}.`;
  const holder = store.partitions.find(({ holds }) => holds.includes(name));
  const gapMs = (furthestOf(store) ?? -Infinity) - (watermark ?? -Infinity);
  if (state.stalledMs! < STALLED_MS && watermark !== null) {
    const pace = heldBy && store.partitionCount > 1 && `${clipped(heldBy.partition, 60)} sets the pace.`;
    return answer(
      'ok',
      'Time is moving on',
      what,
      `The watermark is at ${watermarkText(watermark)} UTC.`,
      pace,
    );
  }
  // Neither idleAfter nor --drain helps with rows that are there and have not been read.
  const unread = answer(
    'warn',
    'Waiting for the pipeline',
    what,
    'The watermark moves only as input is read and committed.',
  );
  if (kind === 'pipeline' && (status === 'failing' || (isBehind(overview) && rowsPerSecond === 0)))
    return unread;
  if (holder && gapMs > 0) {
    if (holder.lag?.amount && isBehind(overview)) return unread;
    const quiet =
      holder.lastRowMs === null
        ? 'It has given no row yet'
        : `Its last row came ${ago(holder.lastRowMs, timeMs)}`;
    const gap = Number.isFinite(gapMs) ? `, and it is ${duration(gapMs)} behind the furthest` : '';
    return answer(
      'warn',
      `Waiting for ${clipped(holder.partition, 60)}`,
      `${quiet}${gap}.`,
      what,
      'Set idleAfter to pass it.',
    );
  }
  if (watermark === null)
    return answer(
      'warn',
      'There is no watermark yet',
      what,
      'Every source and partition must give a row first.',
    );
  if (isBehind(overview) || store.backlog) return unread;
  return answer(
    'plain',
    'Waiting for later rows',
    what,
    `The watermark is at ${watermarkText(watermark)} UTC.`,
    'If the input is complete, run with --drain. If it is only quiet, set advanceAfter.',
  );
}

export function furthestOf({ partitions }: Saved): number | undefined {
  const marks = partitions.flatMap(({ watermark }) => watermark ?? []);
  return marks.length > 0 ? Math.max(...marks) : undefined;
}

export function whatWentWrong({
  kind,
  status,
  problems,
  store,
  storeError,
  outcomes,
  timeMs,
}: Overview): Answer {
  if (storeError !== null) return answer('bad', 'The store cannot be read', clipped(storeError, 160));
  const last = problems.find(({ level }) => level === 'error');
  const letters = store?.deadLetters ? plural(store.deadLetters, 'dead letter') : undefined;
  if (last && (status === 'failing' || timeMs - last.timeMs < RECENT_MS)) {
    const headline = `${last.component === null ? 'An error' : `An error in ${last.component}`}`;
    return answer(
      status === 'failing' ? 'bad' : 'warn',
      headline,
      `${ago(last.timeMs, timeMs).replace('just', 'Just')}:`,
      clipped(last.message, 130),
    );
  }
  const older = last && `The last error was ${ago(last.timeMs, timeMs)}.`;
  if (letters) return answer('warn', letters, 'Rows were set aside, and are not in the results.', older);
  if (outcomes?.failed) {
    const failed = plural(outcomes.failed, kind === 'topology' ? 'failed tuple' : 'failed attempt');
    return answer('plain', failed, `${short(outcomes.timedOut)} timed out.`, older);
  }
  if (older) return answer('ok', 'Nothing lately', older);
  return answer(
    'ok',
    'Nothing',
    kind === 'store'
      ? 'There are no dead letters. Errors show only in the running process.'
      : 'No errors, and nothing set aside.',
  );
}
