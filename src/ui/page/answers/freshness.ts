// Whether the figures still describe the present.
import { clipped, wholeSeconds } from '../words.ts';
import { sentences, type Finding, type Sight } from './finding.ts';

/** Figures come each second, and a batch may rightly hold the thread for a second or two. */
const STALE_MS = 5000;
/** A costly count is repeated once a minute. */
const COUNT_STALE_MS = 150_000;

export const isStale = ({ ageMs, contact }: Sight): boolean =>
  ageMs >= STALE_MS || (contact !== 'fine' && contact !== 'silent');

/** The age of what was read from the store, if that is no longer its present. */
export function storeStaleFor(sight: Sight): number | undefined {
  const { store, storeError, timeMs } = sight.overview;
  if (!store) return undefined;
  const ageMs = timeMs + sight.ageMs - store.readMs;
  return storeError !== null || isStale(sight) || ageMs >= COUNT_STALE_MS ? ageMs : undefined;
}

export function staleFindings(sight: Sight): Finding[] {
  if (!isStale(sight)) return [];
  const { contact, ageMs, overview } = sight;
  const stale = (level: Finding['level'], headline: string, why: string, advice?: string): Finding[] => [
    {
      id: 'stale',
      level,
      headline,
      detail: sentences(`The figures below are stale: ${wholeSeconds(ageMs)} old.`, why),
      advice,
    },
  ];
  const isOutside = overview.kind === 'store';
  if (typeof contact === 'object')
    return stale('bad', 'Leister gives no figures', clipped(contact.refusal, 300), 'Look at its log.');
  if (contact === 'gone') {
    return stale(
      'bad',
      'Leister cannot be reached',
      `${isOutside ? 'leister ui' : 'The run'} has ended or died, or the way to it is cut.`,
      'Look at its log, and start it again. This page reconnects by itself.',
    );
  }
  if (contact === 'silent') {
    return stale(
      'bad',
      'Leister does not answer',
      isOutside
        ? 'leister ui is paused, or the way to it is cut.'
        : 'A call of your code holds its main thread, or the process is paused.',
      isOutside ? undefined : 'Look for an endless loop or a long synchronous call in your code.',
    );
  }
  if (overview.ageMs < STALE_MS) return stale('plain', 'Asking for new figures', '');
  return stale(
    'bad',
    'Leister measures nothing new',
    'It answers, but its tasks do not report.',
    'Look at its log, and for an endless loop or a long synchronous call in your code.',
  );
}

export function storeFindings(sight: Sight): Finding[] {
  const { kind, store, storeError, timeMs } = sight.overview;
  if (storeError !== null) {
    const ageMs = storeStaleFor(sight);
    return [
      {
        id: 'store',
        level: 'bad',
        headline: 'The store cannot be read',
        detail: sentences(
          clipped(storeError, 300),
          ageMs !== undefined && `What is shown of it is stale: ${wholeSeconds(ageMs)} old.`,
        ),
        advice: `Check ${store ? clipped(store.location, 120) : 'the store'} and the way to it. Nothing committed is lost by waiting.`,
      },
    ];
  }
  const unknown = (headline: string): Finding[] => [
    {
      id: 'store',
      level: 'plain',
      headline,
      detail: 'Sink backlogs, hung calls, open windows and dead letters are not known.',
    },
  ];
  // A topology need not have a store.
  if (!store) return kind === 'topology' ? [] : unknown('The store has not answered yet');
  const isCounted = store.countedMs !== null && timeMs - store.countedMs < COUNT_STALE_MS;
  return isCounted ? [] : unknown('The state is still being counted');
}
