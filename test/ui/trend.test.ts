import { expect, test } from 'vitest';
import { Trend } from '../../src/ui/trend.ts';

type Spell = [seconds: number, acked: number, failed: number];

/** Reads once a second. Each spell has its outcomes in its first second. */
function failsAfter(spells: Spell[], isIdle = true) {
  const trend = new Trend();
  const totals = { acked: 0, failed: 0, timedOut: 0 };
  let timeMs = 0;
  for (const [seconds, acked, failed] of spells) {
    totals.acked += acked;
    totals.failed += failed;
    for (let left = seconds; left > 0; left--) trend.add({ ...totals }, (timeMs += 1000), isIdle);
  }
  return trend.failing !== undefined;
}
const times = (count: number, spell: Spell) => Array<Spell>(count).fill(spell);

test.each<[string, Spell[], boolean]>([
  ['nothing yet', [[60, 0, 0]], false],
  ['every tuple', times(3, [1, 0, 1000]), true],
  ['most tuples', times(9, [1, 400, 600]), true],
  ['a third', times(9, [1, 600, 300]), false],
  ['one among thousands', [[1, 5000, 1]], false],
  [
    'one, long after thousands',
    [
      [60, 5000, 0],
      [600, 0, 1],
    ],
    false,
  ],
  ['the only one, an hour ago', [[3600, 0, 1]], true],
  ['one a minute', times(2, [60, 0, 1]), true],
  ['one a minute, after thousands', [[60, 5000, 0], ...times(3, [60, 0, 1])], true],
  ['one a minute, and then a good one', [...times(30, [60, 0, 1]), [1, 1, 0]], false],
  ['thousands, and then a few good ones', [[1, 0, 9000], ...times(6, [1, 4, 0])], false],
  ['replays that all got through', [[6, 100, 300]], false],
  [
    'a few in a row amid thousands',
    [
      [1, 5000, 0],
      [1, 0, 4],
    ],
    false,
  ],
])('whether it is failing after %s', (_, spells, isFailing) => {
  expect(failsAfter(spells)).toBe(isFailing);
});

test('timeouts that come in bursts are failing in between, while trees are open', () => {
  expect(failsAfter(times(2, [30, 20, 80]), false)).toBe(true);
});
