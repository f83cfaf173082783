// Overviews for tests of the page's answers, which need no run.
import { answersOf } from '../../src/ui/page/answers.ts';

export const NOW = 10_000_000;

export const state = (changes: object = {}): any => ({
  name: 'hourly',
  kind: 'window',
  detail: '',
  parts: [],
  watermark: 9000,
  stalledMs: 0,
  behindMs: 0,
  heldBy: null,
  emptySources: [],
  idleAfterMs: null,
  side: null,
  openWindows: 1,
  waitingRows: 0,
  ...changes,
});

export const part = (id: string, kind: string, changes: object = {}): any => ({
  id,
  name: id.split(':').at(-1),
  kind,
  detail: '',
  capacity: 0,
  backPressure: 0,
  lag: null,
  ...changes,
});

/** A healthy pipeline that waits for input, with these changes. Those of `store` are merged into its own. */
export function overview({ store = {}, ...changes }: any = {}): any {
  return {
    name: 'shop',
    kind: 'pipeline',
    status: 'ok',
    timeMs: NOW,
    ageMs: 0,
    startedMs: 0,
    rows: 5,
    rowsPerSecond: 0,
    outcomes: null,
    behindMs: 0,
    load: 0,
    components: [part('read', 'operators'), part('sink:report', 'sink')],
    edges: [],
    metrics: [],
    problems: [],
    faults: [],
    steps: [],
    holds: [],
    recoveries: [],
    storeError: null,
    store: store && {
      location: 's.db',
      readMs: NOW,
      countedMs: NOW,
      run: { status: 'running', pid: 7, host: null, silentMs: null },
      rebuild: null,
      txid: 1,
      committedMs: NOW - 60_000,
      rows: 5,
      backlog: false,
      deadLetters: 0,
      undelivered: [],
      hungCalls: [],
      commits: [],
      states: [state()],
      sources: [],
      partitions: [],
      ...store,
    },
    ...changes,
  };
}

export const answersTo = (changes?: object, sight: object = {}) =>
  answersOf({ overview: overview(changes), history: [], ageMs: 0, contact: 'fine', ...sight });
