import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Slicer } from '../../src/base/slicer.ts';
import { systemClock } from '../../src/io/system-clock.ts';
import { onEveryTurn } from '../support/slicer.ts';

function setUp() {
  const time = { ms: 0, cpuMs: 0, turns: 0 };
  const slicer = new Slicer({ ...systemClock, steadyMs: () => time.ms }, 5, () => time.cpuMs);
  const work = (ms: number) => ((time.ms += ms), (time.cpuMs += ms));
  onEveryTurn(() => time.turns++);
  return { time, slicer, work };
}

test('loops that share a thread share a slice, and each gets on in every one', async () => {
  const { time, slicer, work } = setUp();
  const byTurn: string[] = [];
  async function loop(name: string) {
    for (let i = 0; i < 10; i++) {
      if (slicer.isOver) await slicer.next();
      work(1);
      byTurn[time.turns] = (byTurn[time.turns] ?? '') + name;
    }
  }
  await Promise.all([loop('a'), loop('b')]);
  expect(byTurn.filter(Boolean)).toEqual(['aaaaab', 'aaaaab', 'bbbbb', 'bbb']);
});

test('a loop of quick calls looks at the clock seldom, and one of slow calls after each', async () => {
  const { slicer, work } = setUp();
  const callsOf = async (ms: number) => {
    await slicer.next();
    for (let calls = 1; ; calls++) if ((work(ms), slicer.tick())) return calls;
  };
  expect([await callsOf(1), await callsOf(2), await callsOf(9)]).toEqual([5, 3, 1]);
  expect((await callsOf(1 / 128)) - 5 * 128).toBeOneOf([1, 2, 3, 4, 5, 6, 7]);
});

test('each long bulk step has a turn to itself', async () => {
  const { time, slicer, work } = setUp();
  const step = async (ms: number) => (await slicer.bulk(), work(ms), time.turns);
  const turns = await Promise.all([step(9), step(9), step(9)]);
  expect(new Set(turns).size).toBe(3);
  const [first, afterShort, afterLong] = [await step(1), await step(9), await step(1)];
  expect([afterShort, afterLong]).toEqual([first, first + 1]);
});

test("a bulk step's time has its promises, but no wait for the disk and nothing of the application", async () => {
  const { time, slicer, work } = setUp();
  await slicer.bulk();
  work(3);
  await Promise.resolve();
  work(4);
  time.ms += 100;
  await setImmediate();
  work(50);
  await slicer.bulk();
  work(2);
  await slicer.next();
  work(60);
  await setImmediate();
  expect([slicer.takeLongestBulkMs(), slicer.takeLongestBulkMs()]).toEqual([7, 0]);
});
