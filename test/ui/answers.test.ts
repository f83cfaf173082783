import { expect, test } from 'vitest';
import { answersTo, NOW, part, state } from './overviews.ts';

const failing = (component: string | null) => ({
  status: 'failing',
  problems: [{ level: 'error', component, message: 'no stock', timeMs: NOW }],
});
const backlog = (changes: object = {}) => ({
  undelivered: [
    { sink: 'report', txids: 3, bytes: 900, ageMs: 9000, cause: null, bytesMax: null, ...changes },
  ],
});
const run = (status: string, changes: object = {}) => ({
  run: { status, pid: null, host: null, silentMs: null, ...changes },
});
const source = (partitions: number, lastRowMs?: number) => ({
  sources: [
    {
      name: 'in',
      partitions,
      vanished: lastRowMs ? 1 : 0,
      lastVanished: lastRowMs ? { partition: 'a', lastRowMs } : null,
    },
  ],
});
/** The watermark has stood still for a minute. */
const stalled = { states: [state({ stalledMs: 60_000 })] };
/** Partition `a` holds the window back. */
const held = (holder: object = {}, own: object = {}) => ({
  states: [state({ stalledMs: 60_000, behindMs: 41_000, heldBy: { source: 'in', partition: 'a' }, ...own })],
  partitions: [
    { source: 'in', partition: 'a', lastRowMs: NOW - 59_000, lag: null, holds: ['hourly'], ...holder },
  ],
});
const trickling = held({ lastRowMs: NOW - 500 }, { stalledMs: 500, behindMs: 7_200_000 });
const hung = { hungCalls: [{ component: 'source:in', call: 'The read', ageMs: 40_000 }] };

const commit = (rows: number, deadLetters: number, agoMs = 0) => ({ timeMs: NOW - agoMs, rows, deadLetters });
const rejecting = { deadLetters: 90, commits: [commit(3, 3), commit(0, 4)] };

const CASES: [string, object, string, string][] = [
  ['failing', failing('sink:report'), 'bad', 'Sink report fails'],
  ['lately in error', { ...failing(null), status: 'ok' }, 'warn', 'An error, just now'],
  ['without its store', { storeError: 'refused' }, 'bad', 'The store cannot be read'],
  ['with no answer from its store', { store: null }, 'plain', 'The store has not answered yet'],
  ['not counted', { store: { countedMs: null } }, 'plain', 'The state is still being counted'],
  ['counted long ago', { store: { countedMs: NOW - 600_000 } }, 'plain', 'The state is still being counted'],
  ['with a slow sink', { store: backlog() }, 'warn', 'Sink report has not taken its rows'],
  ['with a sink down', { store: backlog({ cause: 'down' }) }, 'bad', 'Sink report has not taken its rows'],
  ['with a hung call', { store: hung }, 'bad', 'A call hangs in source:in'],
  ['behind', { behindMs: 14_000 }, 'warn', 'Behind for 14 s'],
  ['with dead letters', { store: { deadLetters: 2 } }, 'warn', '2 dead letters'],
  [
    'that rejects its input',
    { store: rejecting },
    'bad',
    '90 dead letters: much of the new input is set aside',
  ],
  [
    'that rejects a little',
    { store: { deadLetters: 9, commits: [commit(900, 9)] } },
    'warn',
    '9 dead letters',
  ],
  [
    'that rejected long ago',
    { store: { deadLetters: 9, commits: [commit(9, 9, 61_000)] } },
    'warn',
    '9 dead letters',
  ],
  ['with a quiet partition', { store: held() }, 'warn', 'Results are waiting for a'],
  ['with a trickle', { store: trickling }, 'warn', 'Results are waiting for a'],
  [
    'with no watermark',
    { store: { states: [state({ watermark: null })] } },
    'warn',
    'There is no watermark yet',
  ],
  ['without input', { store: source(0) }, 'warn', 'Source “in” has no input'],
  ['that lost an input', { store: source(1, NOW) }, 'warn', 'a has vanished from source “in”'],
  ['that lost its only input', { store: source(0, 1) }, 'warn', 'a has vanished from source “in”'],
  [
    'standing by',
    { status: 'standby', store: run('running', { pid: 7, host: 'east', silentMs: 100 }) },
    'plain',
    'Standing by for process 7 on east',
  ],
  [
    'in a rebuild',
    { store: { rebuild: { names: ['x'], startedMs: 0, rows: 999, rowsTotal: 1000 } } },
    'plain',
    'Rebuilding “x”: 99%',
  ],
  ['seen from outside', { kind: 'store' }, 'plain', 'A run has this state: process 7 on this machine'],
  ['ended', { kind: 'store', store: run('none') }, 'plain', 'No run has this state'],
  [
    'ended with rows undelivered',
    { kind: 'store', store: { ...run('none'), ...backlog({ ageMs: 10 }) } },
    'warn',
    'Sink report has not taken its rows',
  ],
  [
    'dead',
    { kind: 'store', store: run('silent', { silentMs: 60_000 }) },
    'bad',
    'The run that had this state seems to have died',
  ],
  [
    'ended within a rebuild',
    { kind: 'store', store: { ...run('none'), rebuild: { names: ['x'], rows: null } } },
    'warn',
    'The rebuild of “x” did not finish',
  ],
];

test.each(CASES)('a pipeline %s is not green', (_, changes, tone, headline) => {
  const { verdict, status, findings, questions } = answersTo(changes);
  if (tone !== 'plain') expect(questions.filter((one) => one.tone === 'ok')).toEqual([]);
  expect([verdict.tone, status.tone, findings[0]!.headline]).toEqual([tone, tone, headline]);
});

test.each([
  ['idle', {}],
  ['whose last window waits for later rows', { store: stalled }],
  ['with a txid on its way to a sink', { store: backlog({ ageMs: 100 }) }],
  ['whose live partitions are seconds apart', { store: held({}, { stalledMs: 0, behindMs: 2000 }) }],
  ['whose old file was tidied away', { store: source(1, 1) }],
])('a pipeline %s is green', (_, changes) => {
  expect(answersTo(changes).verdict).toMatchObject({ tone: 'ok', headline: 'Nothing is wrong' });
});

test.each([
  [{ ageMs: 12_000, contact: 'silent' }, 'Leister does not answer'],
  [{ ageMs: 1000, contact: 'gone' }, 'Leister cannot be reached'],
  [{ ageMs: 1000, contact: { refusal: 'The job has ended.' } }, 'Leister gives no figures'],
  [{ ageMs: 12_000 }, 'Asking for new figures'],
])('stale figures give nothing green, whatever they say: %j', (sight, headline) => {
  for (const [, changes] of [['healthy', {}], ...CASES] as typeof CASES) {
    const answers = answersTo(changes, sight);
    expect(JSON.stringify(answers)).not.toMatch(/one":"ok"/);
    expect(answers.findings[0]!.headline).toBe(headline);
    expect(answers.stale.run).toBe(`stale: ${sight.ageMs / 1000} s old`);
  }
});

test('figures that are old when they come are stale', () => {
  const { findings, verdict } = answersTo({ ageMs: 20_000 }, { ageMs: 20_000 });
  expect([verdict.tone, findings[0]!.headline]).toEqual(['bad', 'Leister measures nothing new']);
});

test('what was read of a store that is away has its own age, and no answer is green', () => {
  const answers = answersTo({ storeError: 'refused', store: { readMs: NOW - 30_000 } }, { ageMs: 1000 });
  expect(answers.stale).toEqual({ run: null, store: 'stale: 31 s old' });
  expect(answers.questions.map(({ tone }) => tone)).toEqual(['plain', 'plain', 'plain', 'bad']);
});

test('the worst comes first, and a sink that is down is told once', () => {
  const store = { deadLetters: 1, ...held(), ...backlog({ cause: 'down', bytesMax: 800 }), ...hung };
  const { findings } = answersTo({ ...failing('sink:report'), store });
  expect(findings.map(({ id }) => id)).toEqual(['hung source:in', 'backlog report', 'letters']);
  expect(findings[1]!.detail).toContain('over the limit of 800 B, so no more input is read. Cause: down');
});

test.each([
  ['idle', {}, 'Nowhere'],
  ['whose sink is down', failing('sink:report'), 'Sink report'],
  ['whose batch timed out', failing(null), 'In retries'],
  [
    'whose slow operators time out',
    { ...failing(null), components: [part('read', 'operators', { capacity: 1 })] },
    'The operators',
  ],
  ['whose worker is held by one call', { behindMs: 14_000, load: 1 }, 'Not measured yet'],
])('where a pipeline %s is slow', (_, changes, headline) => {
  expect(answersTo(changes).questions[1]!.headline).toBe(headline);
});

function whyOpen(changes: object) {
  const { questions, findings } = answersTo(changes);
  return { headline: questions[2]!.headline, said: JSON.stringify([questions[2], findings]) };
}

test('the side of a join that is behind is named', () => {
  const store = held({}, { openWindows: 0, waitingRows: 3, side: 'left' });
  expect(whyOpen({ store }).said).toContain('3 waiting rows, and its left side is behind.');
});

test('--drain and idleAfter are advised when all input is read, and they can help', () => {
  expect(whyOpen({ store: stalled }).said).toContain('--drain');
  expect(whyOpen({ store: held() }).said).toContain('set idleAfter');
  // The quiet partition holds the window whatever backlog the other has.
  expect(whyOpen({ store: held(), behindMs: 14_000, rowsPerSecond: 5 }).said).toContain('set idleAfter');
  const empty = { states: [state({ watermark: null, emptySources: ['prices'] })] };
  for (const store of [trickling, empty, held({}, { idleAfterMs: 300_000 })])
    expect(whyOpen({ store }).said).not.toMatch(/drain|set idleAfter/);
});

test.each([
  { ...failing('sink:report'), store: stalled },
  { ...failing('sink:report'), store: held() },
  { behindMs: 14_000, store: stalled },
  { behindMs: 14_000, store: held() },
  { behindMs: 14_000, rowsPerSecond: 5, store: stalled },
  { behindMs: 14_000, rowsPerSecond: 5, store: held({ lag: { amount: 10, unit: 'bytes' } }) },
  { kind: 'store', behindMs: null, store: { ...stalled, backlog: true } },
  { kind: 'store', behindMs: null, store: { ...held(), backlog: true } },
])('neither is advised while input may be unread: %#', (changes) => {
  const { headline, said } = whyOpen(changes);
  expect(headline).toBe('Waiting for the pipeline');
  expect(said).not.toMatch(/drain|idleAfter/);
});

test('no drain is advised while the rows that would move time are set aside', () => {
  expect(whyOpen({ store: { ...stalled, ...rejecting } }).said).not.toMatch(/drain|advanceAfter/);
});

test('a source without a file is shown with its path, also as what went wrong', () => {
  const message = 'Source "in" is waiting, because no file matches paymnets/*.';
  const problems = [{ level: 'notice', component: null, message, timeMs: NOW }];
  const { findings, questions } = answersTo({ problems, store: source(0) });
  expect(findings[0]!.detail).toContain('paymnets/*');
  expect(questions[3]!.headline).toBe('Source “in” has no input');
});

test('a slow step that lets go after each batch counts as stuck only at twice its last time', () => {
  const hold = (agoMs: number, forMs: number, isOver: boolean) => ({
    ...{ worker: 0, step: 'in > map', code: 'slow' },
    ...{ sinceMs: NOW - agoMs, forMs, isOver },
  });
  const statusAfter = (forMs: number, pauseMs: number) =>
    answersTo({ holds: [hold(forMs, forMs, false), hold(forMs + pauseMs + 8000, 8000, true)] }).status;
  expect(statusAfter(9000, 100)).toEqual({ text: 'running', tone: 'warn' });
  expect(statusAfter(17_000, 100)).toEqual({ text: 'held', tone: 'bad' });
  expect(statusAfter(3000, 600_000)).toEqual({ text: 'held', tone: 'bad' });
});

test("a table's inner states are folded into it, with their load and their edges", () => {
  const edge = (from: string, to: string, rows: number) => ({ from, to, rows, rowsPerSecond: rows });
  const { flow } = answersTo({
    components: [
      part('read', 'operators'),
      part('state:sum~rows', 'state', { capacity: 0.9 }),
      part('state:sum', 'state', { capacity: 0.1 }),
      part('committer', 'store'),
    ],
    edges: [
      edge('read', 'state:sum~rows', 5),
      edge('state:sum~rows', 'state:sum', 4),
      edge('state:sum~rows', 'committer', 3),
      edge('state:sum', 'committer', 2),
    ],
    store: { states: [state({ name: 'sum', kind: 'table aggregate', parts: [{ name: 'sum~rows' }] })] },
  });
  expect(flow.parts.map(({ name, role, capacity }) => [name, role, capacity])).toEqual([
    ['read', 'operators', 0],
    ['sum', 'table', 0.9],
    ['committer', 'store', 0],
  ]);
  expect(flow.edges).toEqual([edge('read', 'state:sum', 5), edge('state:sum', 'committer', 5)]);
});
