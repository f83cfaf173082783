// The long work of the caches, which a shared thread does in steps.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { atOnce } from '../../../src/base/slicer.ts';
import { sortInSteps } from '../../../src/batch/keyed/state/sort-in-steps.ts';
import { TimerQueue } from '../../../src/batch/keyed/state/timer-queue.ts';
import { TextIndex } from '../../../src/batch/text-index.ts';
import { commit, ownedStore } from '../../stores/support.ts';
import { hurriedSlicer, onEveryTurn } from '../../support/slicer.ts';

const scattered = (length: number, from = 0) =>
  Array.from({ length }, (_, i) => ((from + i) * 7919) % 100_003);
const ascending = (a: number, b: number) => a - b;

test('a sort in steps gives what one at once does, and no step is long', () => {
  const property = fc.property(fc.nat(4000), fc.nat(4000), (old, added) => {
    let [compared, most] = [0, 0];
    const [sorted, unsorted] = [scattered(old).sort(ascending), scattered(added, old)];
    const steps = sortInSteps(sorted, unsorted, (a, b) => ((most = Math.max(most, ++compared)), a - b));
    let step;
    while (!(step = steps.next()).done) compared = 0;
    expect(String(step.value)).toBe(String(scattered(old + added).sort(ascending)));
    expect(most).toBeLessThan(512 * 9);
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

test('an index that has grown or been copied in steps finds every text', () => {
  const texts = scattered(8000).map((n) => `key-${n}`);
  const index = new TextIndex(1);
  texts.forEach((text, i) => index.add(text, i));
  expect([...index.makeRoom(100)]).toHaveLength(0);
  expect([...index.makeRoom(1000)]).toHaveLength(4);
  expect(String(index.getAll(texts))).toBe(String(texts.map((_, i) => i)));
  const copy = atOnce(index.renumbered((i) => (i % 7 === 0 ? -1 : 2 * i)));
  expect(String(copy.getAll(texts))).toBe(String(texts.map((_, i) => (i % 7 === 0 ? -1 : 2 * i))));
});

test.each([1e9, 400_000])(
  'crowded timers fire in order from a cache of %i bytes, with turns meanwhile',
  async (bytesMax) => {
    const store = await ownedStore();
    const share = { name: 's', clock: 'event', task: 0, tasks: 1, bytesMax, pageRows: 700 } as const;
    const queue = new TimerQueue(store, { ...share, slicer: hurriedSlicer(2) });
    const timers = scattered(6000).map((n) => ({
      time: n % 2,
      phase: 0 as const,
      key: `"${n}"`,
      id: '',
      value: null,
    }));
    for (let batch = 0; batch < 3; batch++) {
      atOnce(queue.begin(batch + 1, batch));
      for (const timer of timers.slice(2000 * batch, 2000 * (batch + 1))) queue.set(timer);
      while (queue.needsPage) await queue.loadPage();
      expect(queue.firstDueAt).toBe(0);
      await commit(store, { timers: queue.takeWrites() });
    }
    atOnce(queue.begin(4, 3));
    let turns = 0;
    onEveryTurn(() => turns++);
    await queue.sortAhead(1);
    const fired: string[] = [];
    for (;;) {
      while (queue.needsPage) await queue.loadPage();
      const { first } = queue;
      if (!first) break;
      fired.push(first.time + first.key);
      queue.delete(first);
    }
    expect(String(fired)).toBe(String(timers.map(({ time, key }) => time + key).sort()));
    expect(turns).toBeGreaterThan(3);
  },
);
