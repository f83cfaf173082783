// Programs that run, and are most likely not what was meant.
import { count, last, max, mean, pipeline, pushSource, start, tumblingCount } from 'leister';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../support/files.ts';
import { at, byKey, deploys, sink, timed } from '../deploys.ts';

const counted = (from) =>
  void from()
    .groupBy((key) => key)
    .persistentAggregate('counts', count());

test.each([
  [[42, 42n], '42 and 42n'],
  [['42', 43], "42 and '42'"],
  [[true, 'true'], "true and 'true'"],
  [
    [
      ['eu', 1n],
      ['eu', '1'],
    ],
    "42n and '42' in part 2",
  ],
])('keys %o bring a warning, in one run or in two', async (keys, mix) => {
  const merged = (from) => counted(() => from().merge(from('more')));
  expect((await deploys().run(merged, keys, { workers: 2 })).said).toContain(
    `"counts" has keys of types that print alike and never match, such as ${mix} `,
  );
  const { run } = deploys();
  expect((await run(merged, [keys[0]])).said).toBe('');
  expect((await run(merged, { more: [keys[1]] })).said).toContain(mix);
});

test('within one stream, only a number beside a bigint does', async () => {
  expect((await deploys().run(counted, [7, '7', true, 'true'])).said).toBe('');
  expect((await deploys().run(counted, [7, 7n])).said).toContain('42 and 42n');
});

test('a lookup by another type than the table has brings a warning', async () => {
  const job = (from) => {
    const table = from('table', { bootstrap: true })
      .groupBy((id) => id)
      .persistentAggregate('shops', last());
    from()
      .stateQuery(table, (id) => id)
      .sink('out', sink);
  };
  expect((await deploys().run(job, { table: ['7'], in: [7] })).said).toMatch(/"shops" has keys of types/);
});

test('keys that cannot be mistaken for each other bring none', async () => {
  const merged = (from) => counted(() => from().merge(from('more')));
  const { said } = await deploys().run(merged, [1, 'a', null, true, '1st', [1n, 'x'], ['y', 2], []]);
  expect(said).toBe('');
});

test('adding up newValues brings a warning, and keeping the latest does not', async () => {
  const job = (from) => {
    const updates = byKey(from()).persistentAggregate('counts', count()).newValues();
    const values = updates.map(({ value }) => value);
    values.persistentAggregate('average', { mean: mean((n: number) => n) });
    values.window(tumblingCount(2)).aggregate('twos', count());
    values.persistentAggregate(
      'highest',
      max((n: number) => n),
    );
    updates.groupBy(({ key }) => key).persistentAggregate('latest', last());
  };
  const { said } = await deploys().run(job, at('a@1'));
  expect(said.match(/"\w+"(?= adds up the newValues\(\) of "counts")/g)).toEqual(['"average"', '"twos"']);
});

test.each([['votes'], ['tally'], ['votes', 'tally']])(
  'resetting %s, of pushed rows, warns',
  async (...reset) => {
    const votes = pushSource<string>();
    const poll = pipeline('poll', (p) => void p.source('votes', votes).persistentAggregate('tally', count()));
    const said: string[] = [];
    const options = { state: join(tempDir(), 'poll.db'), onNotice: (text: string) => said.push(text) };
    const first = await start(poll, { ...options, follow: true });
    await votes.push(['tea']);
    await first.stop();
    await (
      await start(poll, { ...options, reset })
    ).done;
    const warnings = said.filter((text) => /^WARNING: .*cannot read (its rows|them) again/.test(text));
    expect([warnings.length, said.join().includes('are read again')]).toEqual([reset.length, false]);
  },
);

test('a join whose sides have both changed beyond recognition brings a warning', async () => {
  const job = (isLeft, isRight) => (from) => {
    const rows = from().eventTime((row) => row.t, { lag: 0 });
    byKey(rows.filter(isLeft)).join('pairs', byKey(rows.filter(isRight)), { within: 9 });
  };
  const { run } = deploys();
  await run(
    job(
      ({ t }) => t < 5,
      ({ t }) => t >= 5,
    ),
    at('a@1'),
  );
  expect(
    (
      await run(
        job(
          ({ t }) => t < 5,
          ({ t }) => t > 4,
        ),
      )
    ).said,
  ).toBe('');
  expect(
    (
      await run(
        job(
          ({ t }) => t > 0,
          ({ t }) => t <= 0,
        ),
      )
    ).said,
  ).toMatch(/WARNING: both sides of the join "pairs"/);
});

test('rewinding a source names the states that will find its rows late', async () => {
  const job = (from) => void timed(from()).dedupe('once', { ttl: 5 });
  const { run } = deploys();
  await run(job, at('a@1 a@9'));
  expect((await run(job, [], { reset: ['in'] })).said).toMatch(
    /WARNING: rows of "in" from before the watermark of "once"/,
  );
  expect((await run(job, [], { reset: ['in', 'once'] })).said).not.toMatch(/WARNING/);
});
