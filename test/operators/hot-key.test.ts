// Work is counted, not timed: the size of all the state that operators read and write.
import { expect, onTestFinished, test, vi } from 'vitest';
import { Scope } from '../../src/batch/keyed/state/scope.ts';
import { encode } from '../../src/base/codec.ts';
import { JoinBlock } from '../../src/contracts/join-block.ts';
import { count, countDistinct, session, type Stream, tumbling } from '../../src/index.ts';
import { savedRuns } from './saved.ts';

type Build = (rows: Stream<number>) => Stream<unknown> | void;

// The lag is longer than the input, so nothing is freed before the drain.
const hot = (rows: Stream<number>) => rows.eventTime((time) => time, { lag: '1h' }).groupBy(() => 'hot');
const distinct = countDistinct((time: number) => time);

const CALLS: [any, string][] = [
  ...['get', 'range', 'subkeys', 'set', 'setTimer'].map((method): [any, string] => [Scope.prototype, method]),
  [JoinBlock.prototype, 'text'],
];

async function workFor(rows: number, build: Build) {
  let characters = 0;
  const spies = CALLS.map(([owner, method]) => {
    const original = owner[method];
    return vi.spyOn(owner, method).mockImplementation(function (this: unknown, ...args: unknown[]) {
      const result = original.apply(this, args);
      characters += encode([args, result]).length;
      return result as never;
    });
  });
  const restore = () => spies.forEach((spy) => spy.mockRestore());
  onTestFinished(restore);
  const shuffled = Array.from({ length: rows }, (_, i) => 10_000 + ((i * 7919) % rows));
  await savedRuns<number>().run(shuffled, build, { batchSize: 50, drain: true });
  restore();
  return characters;
}

test.each<[string, Build, number?]>([
  ['countDistinct', (rows) => void hot(rows).persistentAggregate('hot', { distinct })],
  ['countDistinct in a window', (rows) => hot(rows).window(tumbling('1h')).aggregate('hot', distinct)],
  ['one long session', (rows) => hot(rows).window(session(3)).aggregate('hot', { distinct, rows: count() })],
  ['many open sessions', (rows) => hot(rows).window(session(1)).aggregate('hot', count())],
  // Its first batch looks through no blocks, so that must be a small part of the rows.
  ['a join', (rows) => hot(rows).join('hot', hot(rows), { within: 2, type: 'outer' }), 300],
  ['an as-of join', (rows) => hot(rows).joinAsOf('hot', hot(rows), { within: 2 })],
])('ten times the rows on one key is about ten times the work: %s', async (_, build, rows = 150) => {
  const ratio = (await workFor(10 * rows, build)) / (await workFor(rows, build));
  expect(ratio).toBeGreaterThan(8);
  expect(ratio).toBeLessThan(12);
});
