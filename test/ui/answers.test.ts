import { expect, test } from 'vitest';
import { whereSlow, whyOpen } from '../../src/ui/page/answers.ts';

/** An idle pipeline with an open window, whose watermark has stood still for a minute. */
function overview({ capacity = 0, holder = {}, backlog = false, ...changes }: any = {}): any {
  const partition = { source: 'in', watermark: 9000, lastRowMs: 0, lag: null, holds: [] };
  return {
    kind: 'pipeline',
    status: 'ok',
    timeMs: 60_000,
    rowsPerSecond: 0,
    behindMs: 0,
    load: 0,
    problems: [],
    components: [
      { id: 'read', name: 'read', kind: 'operators', capacity },
      { id: 'sink:report', name: 'report', kind: 'sink', capacity: 0 },
    ],
    store: {
      backlog,
      states: [{ name: 'hourly', watermark: 9000, stalledMs: 60_000, openWindows: 1, waitingRows: 0 }],
      partitions: [
        { ...partition, partition: 'a', holds: ['hourly'], ...holder },
        { ...partition, partition: 'b', watermark: holder.lastRowMs === undefined ? 9000 : 50_000 },
      ],
    },
    ...changes,
  };
}

const failing = (component: string | null) => ({
  status: 'failing',
  problems: [{ level: 'error', component }],
});
const quiet = { lastRowMs: 1000 };

test.each([
  ['idle', {}, 'Nowhere'],
  ['whose sink is down', failing('sink:report'), 'Sink report'],
  ['whose batch timed out', failing(null), 'In retries'],
  ['whose slow operators time out', { ...failing(null), capacity: 1 }, 'The operators'],
  ['whose worker is held by one call', { behindMs: 14_000, load: 1 }, 'Not measured yet'],
])('where a pipeline %s is slow', (_, changes, headline) => {
  expect(whereSlow(overview(changes)).headline).toBe(headline);
});

test('the side of a join that is behind is named', () => {
  const given = overview({ holder: quiet });
  Object.assign(given.store.states[0], { openWindows: 0, waitingRows: 3, side: 'left' });
  expect(whyOpen(given).detail).toContain('3 waiting rows, and its left side is behind.');
});

test('--drain and idleAfter are advised when all input is read', () => {
  expect(whyOpen(overview()).detail).toContain('--drain');
  expect(whyOpen(overview({ holder: quiet })).detail).toContain('idleAfter');
  // The quiet partition holds the window whatever backlog the other has.
  expect(whyOpen(overview({ holder: quiet, behindMs: 14_000, rowsPerSecond: 5 })).detail).toContain(
    'idleAfter',
  );
});

test.each([
  failing('sink:report'),
  { ...failing('sink:report'), holder: quiet },
  { behindMs: 14_000 },
  { behindMs: 14_000, holder: quiet },
  { behindMs: 14_000, rowsPerSecond: 5 },
  { behindMs: 14_000, rowsPerSecond: 5, holder: { ...quiet, lag: { amount: 10, unit: 'bytes' } } },
  { kind: 'store', behindMs: null, backlog: true },
])('neither is advised while input may be unread: %j', (changes) => {
  const { headline, detail } = whyOpen(overview(changes));
  expect(headline).toBe('Waiting for the pipeline');
  expect(detail).not.toMatch(/drain|idleAfter/);
});
