import { countDistinct, pipeline, session } from 'leister';
import { expect, test } from 'vitest';
import { UnreachableError } from '../../../src/base/errors.ts';
import { inject } from '../../../src/testing/simulator/faults.ts';
import { planOf } from '../../../src/pipeline/planner.ts';
import { at, committed, countWords, notes, recoveries, simulate, sink, source, txids } from './support.ts';

test.each([false, true])(
  'a txid that fails is read again, and no other reads its rows (overlap %s)',
  async (overlap) => {
    const lines = ['a', 'b', 'c', 'd'];
    const sim = simulate({ text: lines }, { settings: { batchSize: 1, overlap } });
    let reads = 0;
    sim.intercept((point) => void (at('read', 'after')(point) && reads++));
    sim.start();
    await sim.runUntil(() => sim.world.audit.txid === 1);
    const second = await sim.holdNext(at('commit', 'before'));
    await sim.runForMs(1000);
    // With overlap, the line of txid 3 has been read while txid 2 waits.
    expect(reads).toBe(overlap ? 3 : 2);
    second.fail(new UnreachableError('The store is down'));
    await sim.finish();

    expect(recoveries(sim)).toBe(2);
    expect(txids(sim)).toEqual([1, 2, 3, 4]);
    expect(await committed(sim)).toMatchObject(countWords(lines));
  },
);

test('a crash when only one of two tasks has staged its writes commits nothing', async () => {
  const sim = simulate({ 'one.txt': ['a b'], 'two.txt': ['b c'] }, { workers: 2 });
  const slow = (label: string) => label.endsWith('#2');
  const staged: string[] = [];
  sim.intercept((point) => {
    if (at('stage', 'after')(point)) staged.push(point.actor.label);
    return undefined;
  });
  sim.start();
  await sim.holdNext((point) => at('stage', 'before')(point) && slow(point.actor.label));
  await sim.runForMs(1000);
  expect(staged).toContain('read #1');
  sim.kill();

  expect(await sim.world.store.head()).toMatchObject({ txid: 0, rows: 0 });
  expect(await sim.world.store.partitions()).toEqual([]);
  expect(await committed(sim)).toMatchObject(countWords([]));
  await sim.finish();
  expect((await committed(sim)).states).toEqual(countWords(['a b', 'b c']).states);
});

test('an abandoned attempt cannot commit, though its txid is still free', async () => {
  const sim = simulate({ text: ['a a'] });
  sim.start();
  const stale = await sim.holdNext(at('commit', 'before'));
  const fresh = await sim.holdNext(at('commit', 'before'));
  expect(recoveries(sim)).toBe(2);
  stale.release();
  await sim.runForMs(100);
  expect(notes(sim).join()).toContain('The store refuses txid 1');
  expect(txids(sim)).toEqual([]);
  fresh.release();
  await sim.finish();
  expect(await committed(sim)).toMatchObject(countWords(['a a']));
});

test('a commit whose ack is lost is found by the recovery, and not made again', async () => {
  const sim = simulate({ text: ['a', 'a'] }, { settings: { batchSize: 1 } });
  sim.start();
  await sim.runUntil(() => sim.world.audit.txid === 1);
  await sim.holdNext((point) => point.name === 'ack' && point.actor.component === 'committer');
  await sim.finish();
  expect(sim.events.filter(({ kind }) => kind === 'recovered')).toMatchObject([{ txid: 0 }, { txid: 1 }]);
  expect(txids(sim)).toEqual([1, 2]);
  expect(await committed(sim)).toMatchObject(countWords(['a', 'a']));
});

test('a process that another has superseded cannot commit', async () => {
  const sim = simulate({ text: ['a b'] });
  sim.start();
  const old = await sim.holdNext(at('commit', 'before'));
  sim.start();
  const fresh = await sim.holdNext(at('commit', 'before'));
  old.release();
  await sim.runForMs(1000);
  expect(txids(sim)).toEqual([]);
  fresh.release();
  await sim.finish();
  expect(txids(sim)).toEqual([1]);
  expect(await committed(sim)).toMatchObject(countWords(['a b']));
});

test('a superseded task that reads a store which has moved on raises no internal error', async () => {
  const visits = pipeline('visits', (p) => {
    p.source('text', source<string>())
      .eventTime(Number, { lag: 0 })
      .window(session(10))
      .aggregate('visits', countDistinct(String))
      .sink('out', sink());
  });
  const sim = simulate({ text: ['1'] }, { plan: () => planOf(visits) });
  await sim.finish();
  sim.settings = { ...sim.settings, drain: true };
  sim.start();
  // It has the session's timer in hand, and is about to read the session.
  const stale = await sim.holdNext((point) => /^read(Entries|Ranges)$/.test(point.name));
  sim.start();
  await sim.finish();
  stale.release();
  await sim.runForMs(1000);
  expect((await committed(sim)).sinks.out).toEqual([{ key: null, start: 1, end: 11, value: 1 }]);
});

test('a sink sees nothing before the commit, and the same rows again after a crash', async () => {
  const sim = simulate({ text: ['a b'] });
  sim.start();
  const commit = await sim.holdNext(at('commit', 'before'));
  await sim.runForMs(1000);
  expect((await committed(sim)).sinks.words).toEqual([]);
  commit.release();
  await sim.holdNext(at('write', 'after'));
  sim.kill();
  await sim.finish();
  expect(notes(sim)).toContain('The sink "words" is given txid 1 again, and skips it.');
  expect(await committed(sim)).toMatchObject(countWords(['a b']));
});

test('a crash inside the transaction leaves none of its writes', async () => {
  const sim = simulate({ text: ['a b'] });
  const struck = inject(sim, [{ kind: 'crash-during-commit' }]);
  sim.start();
  await sim.runUntil(() => struck.length > 0);
  expect(await sim.world.store.partitions()).toEqual([]);
  expect(await committed(sim)).toMatchObject(countWords([]));
  await sim.finish();
  expect(await committed(sim)).toMatchObject(countWords(['a b']));
});

test('a later run takes only the rows that were appended', async () => {
  const sim = simulate({ text: ['a'] });
  await sim.finish();
  sim.world.append({ text: { text: ['a b'] } });
  await sim.finish();
  expect(txids(sim)).toEqual([1, 2]);
  expect(await committed(sim)).toMatchObject(countWords(['a', 'a b']));
});
