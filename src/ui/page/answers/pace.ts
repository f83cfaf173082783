// Whether it keeps up, and what sets its pace.
import type { Component, Overview, Point } from '../../shapes.ts';
import { ago, lagText, percent, short, wholeSeconds } from '../words.ts';
import { failingPart } from './failures.ts';
import {
  answer,
  highest,
  isDormant,
  ofTopology,
  sentences,
  titleOf,
  type Answer,
  type Finding,
  type Sight,
} from './finding.ts';
import { lettersLately } from './letters.ts';
import { backlogsOf } from './sinks.ts';
import { holdFindings, isHeld, slowStep, stepAdvice, stepTitle } from './steps.ts';

/** A batch may rightly take a second or two. */
const BEHIND_MS = 5000;
const TREND_POINTS = 20;
export const BUSY = 0.8;

const sinkIsBehind = answer('warn', 'No, a sink is behind', 'Its rows wait in the state.');

export const isBehind = ({ behindMs }: Overview): boolean => (behindMs ?? 0) >= BEHIND_MS;

export function paceFindings({ overview, history }: Sight): Finding[] {
  const [pace, slow] = [keepingUp(overview, history), whereSlow(overview)];
  const found = (headline: string, detail: string, advice?: string): Finding[] => [
    { id: 'pace', level: 'warn', headline, detail, advice, panel: 'components-card' },
  ];
  const isSlow = slow.tone === 'warn';
  // A sink that is behind has a finding of its own.
  if (pace === sinkIsBehind) return [];
  if (pace.tone !== 'warn')
    return isSlow ? found(`Near its limit: ${uncapitalised(slow.headline)}`, slow.detail) : [];
  const what = overview.kind === 'topology' ? 'The spouts are held back' : pace.headline;
  if (!isSlow) return found(what, pace.detail);
  return found(what, sentences(pace.detail, `Slowest: ${uncapitalised(slow.headline)}.`), slow.detail);
}

const uncapitalised = (text: string): string => text.replace(/^./, (c) => c.toLowerCase());

export function keepingUp(overview: Overview, history: readonly Point[]): Answer {
  const { kind, status, store, components, rowsPerSecond, behindMs, load, timeMs } = overview;
  const rate = `${short(rowsPerSecond)} ${kind === 'topology' ? 'tuples' : 'rows'} a second`;
  if (kind === 'store') {
    if (!store || status === 'failing') return answer('bad', 'Not known', 'The store cannot be read.');
    if (store.committedMs === null) return answer('plain', 'Nothing is committed yet');
    const last = `Txid ${store.txid} was committed ${ago(store.committedMs, timeMs)}`;
    if (ofTopology(overview)) return answer('plain', 'Not seen from outside', `${last}.`);
    if (store.backlog && rowsPerSecond > 0) return answer('warn', 'Behind', `${last}, and left rows unread.`);
    // A batch that fills up with the input's last rows cannot know that, and no later commit says so.
    if (store.backlog)
      return answer('warn', 'Perhaps behind', `${last}. Its batch was full, so rows may be unread.`);
    if (backlogsOf(overview).length > 0) return sinkIsBehind;
    if (rowsPerSecond > 0) return answer('ok', 'Yes', `${rate}. ${last}.`);
    const idle = { running: 'Idle', none: 'Stopped', silent: 'Stopped', unknown: 'Idle or stopped' };
    return answer('plain', idle[store.run.status], `${last}, with no rows left unread.`);
  }
  if (status !== 'failing' && isHeld(overview)) return answer('bad', 'No, a thread is held', `${rate}.`);
  if (kind === 'topology') {
    if (status === 'failing') return answer('bad', 'No, it is failing', `The spouts emit ${rate}.`);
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
  if (store?.rebuild) return answer('plain', 'Rebuilding', 'No new input is read until that ends.');
  const since = wholeSeconds(behindMs ?? 0);
  if (status === 'failing')
    return answer(
      'bad',
      'No, it is retrying',
      `It was last caught up ${since} ago. Nothing committed is lost.`,
    );
  if (isBehind(overview))
    return answer('warn', `Behind for ${since}`, `${rate}.`, backlogOf(components, history));
  if (backlogsOf(overview).length > 0) return sinkIsBehind;
  if (lettersLately(overview)) return answer('bad', 'It reads, but sets rows aside', `${rate}.`);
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
  if (isDormant(overview)) return answer('plain', 'Not measured', 'This run reads no input now.');
  const busiest = highest(components, ({ capacity }) => capacity);
  const step = slowStep(overview, busiest);
  const share = Math.max(busiest?.capacity ?? 0, step?.share ?? 0);
  const [held] = isHeld(overview) ? holdFindings(overview) : [];
  if (held) return answer('bad', held.headline, held.advice);
  if (status === 'failing' && share < BUSY) {
    const part = failingPart(overview);
    if (kind === 'topology')
      return answer(
        'bad',
        part ? titleOf(part) : 'In failures',
        'It fails, which matters more than its speed.',
      );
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
  const [title, atWork] = [step ? stepTitle(step) : titleOf(busiest), percent(step?.share ?? share)];
  if (share < BUSY && ((load ?? 0) < 0.9 || share < 0.25))
    return answer('ok', 'Nowhere', `The busiest is ${uncapitalised(title)}, at work ${atWork} of the time.`);
  const advice = {
    source: 'Its read() takes the time.',
    operators: 'More --workers help if there are several partitions.',
    state: 'More --workers share out its keys.',
    store: 'The store takes the time.',
    sink: 'The next batch waits for its write().',
    spout: '',
    bolt: 'Give it more tasks and workers.',
  }[busiest.kind];
  return answer('warn', title, `At work ${atWork} of the time.`, step ? stepAdvice(overview, step) : advice);
}
