// What a resumed run costs, counted and not timed: reads of the store, looks ahead, and what the cache keeps.
import { countDistinct, session, slidingCount, tumblingCount } from 'leister';
import { expect, test } from 'vitest';
import { atOnce } from '../../../src/base/slicer.ts';
import { Lookahead } from '../../../src/batch/keyed/lookahead.ts';
import { Cells } from '../../../src/batch/keyed/state/cells.ts';
import { ownedStore } from '../../stores/support.ts';
import { deploys, range, timed } from '../deploys.ts';

const times = countDistinct((row: any) => row.t);
const OPERATORS = {
  session: (keyed) => keyed.window(session(5)).aggregate('it', times),
  tumblingCount: (keyed) => keyed.window(tumblingCount(2)).aggregate('it', times),
  slidingCount: (keyed) => keyed.window(slidingCount(3, 1)).aggregate('it', times),
  ttl: (keyed) => keyed.persistentAggregate('it', times, { ttl: 5 }),
};

test.each(Object.keys(OPERATORS))(
  'a resumed %s reads the store a few times a batch, not for each row',
  async (name) => {
    const { run, sim } = deploys();
    const job = (from) => void OPERATORS[name](timed(from()));
    const rows = range(600).map((n) => ({ k: n % 2 === 0 ? 'hot' : n >> 3, t: 10 * n }));
    await run(job, [...rows.slice(0, 5), { k: 'other', t: 41 }]);
    let reads = 0;
    sim.intercept(
      ({ name, phase }) => void (phase === 'before' && /^read(Entries|Ranges)$/.test(name) && reads++),
    );
    await run(job, rows.slice(5));
    expect(reads).toBeGreaterThan(0);
    expect(reads).toBeLessThan(20);
  },
);

test('looking ahead in vain costs a few looks a call, and reaches far again once it pays', () => {
  const lookahead = new Lookahead(1000);
  let looks = 0;
  for (let call = 0; call < 10_000; call++) {
    looks += lookahead.allowed;
    lookahead.looked(lookahead.allowed);
    lookahead.called(1);
  }
  expect(looks).toBeLessThan(5 * 10_000);
  lookahead.called(500);
  expect(lookahead.allowed).toBe(1000);
});

test('ranges that were read and found empty count against the cache, and are dropped', async () => {
  const cells = new Cells(await ownedStore(), 's', { ranged: true } as any, {
    bytesMax: 50_000,
    empty: false,
    seed: 1,
  });
  const keyOf = (n: number) => String(n).padEnd(1000, '0k');
  const readRange = async (n: number) => {
    atOnce(cells.begin(n, n - 1));
    while (!cells.wantRange(keyOf(n), 'a', 'b', 1)) await cells.load();
  };
  for (let n = 1; n <= 9; n++) await readRange(n);
  expect(cells.wantRange(keyOf(1), 'a', 'b', 1)).toBe(true);
  for (let n = 11; n <= 40; n++) await readRange(n);
  expect(cells.wantRange(keyOf(1), 'a', 'b', 1)).toBe(false);
});
