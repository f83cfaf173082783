// What a standby does on every store, with all replicas in this process.
import { count, defineSink, defineSource, LeisterError, pipeline, pushSource, start, sum } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../../support/cli.ts';

async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A program that counts what is pushed. `more` adds to it. */
export async function replica(state: string, options = {}, more = (_rows: any, _p: any): unknown => 0) {
  const source = pushSource<number>();
  const program = pipeline('votes', (p) => {
    const rows = p.source('in', source);
    rows.persistentAggregate('rows', count());
    more(rows, p);
  });
  const notices: string[] = [];
  const onNotice = (text: string) => notices.push(text);
  const job = await start(program, { state, follow: true, standby: true, onNotice, ...options });
  job.done.catch(() => {});
  onTestFinished(() => job.stop().then(undefined, () => {}) as Promise<void>);
  const says = (pattern: RegExp) => until(() => notices.some((text) => pattern.test(text)));
  return { job, notices, says, push: (...rows: number[]) => source.push(rows) };
}

export const STANDBY = { code: 'STANDBY' };

export function standbySuite(newState: () => string | Promise<string>) {
  test('alone, it takes a push that is made at once, and says nothing of standing by', async () => {
    const { job, push, notices } = await replica(await newState());
    const [before] = await Promise.all([job.get('rows', 'no such key'), push(1, 2)]);
    expect([before, job.active, await job.get('rows', null)]).toEqual([undefined, true, 2]);
    expect(notices.join()).not.toMatch(/Standing by|Taking over/);
    expect(await job.stop()).toMatchObject({ rows: 2, stopped: true });
    expect(job.active).toBe(false);
    await expect(push(3)).rejects.toMatchObject({ code: 'STOPPED' });
  });

  test('of replicas that start together one is active, and at each end exactly one takes over', async () => {
    const state = await newState();
    // No takeover here may wait for it.
    const conf = { 'leister.heartbeat.timeout.ms': 3_600_000 };
    let left = await Promise.all([1, 2, 3].map(() => replica(state, { conf })));
    for (let total = 1; left.length > 0; total++) {
      const answers = await until(async () => {
        const all = await Promise.all(
          left.map(({ push }) =>
            push(1).then(
              () => 'ok',
              ({ code }) => code,
            ),
          ),
        );
        return all.includes('ok') && all;
      });
      expect(answers.toSorted()).toEqual([...left.slice(1).map(() => 'STANDBY'), 'ok']);
      expect(left.map(({ job }) => job.active)).toEqual(answers.map((answer) => answer === 'ok'));
      for (const { job } of left) expect(await job.get('rows', null)).toBe(total);
      const active = left[answers.indexOf('ok')];
      expect(active.notices.some((text) => text.startsWith('Taking over'))).toBe(total > 1);
      expect(await active.job.stop()).toMatchObject({ rows: 1, fromTxid: total - 1, txid: total });
      left = left.filter((one) => one !== active);
    }
  });

  test('reads that begin before the state is made go on through a takeover', async () => {
    const state = await newState();
    const both = await Promise.all([replica(state), replica(state)]);
    const last: unknown[] = [];
    const watching = both.map(async ({ job }, i) => {
      for await (const { value } of job.watch('rows')) last[i] = value;
    });
    expect(await Promise.all(both.map(({ job }) => collect(job.entries('rows'))))).toEqual([[], []]);
    const first = await until(() => both.find(({ job }) => job.active));
    const next = both.find((one) => one !== first)!;
    await first.push(1);
    await until(() => last[0] === 1 && last[1] === 1);
    await first.job.stop();
    await until(() => next.job.active);
    await next.push(2, 3);
    await next.job.stop();
    await Promise.all(watching);
    expect([last[both.indexOf(first)], last[both.indexOf(next)]]).toEqual([1, 3]);
  });

  test('it waits for a run without the option, calls only check, and can be stopped', async () => {
    const state = await newState();
    const calls: string[] = [];
    const logged = (...names: string[]) =>
      Object.fromEntries(names.map((name) => [name, () => (calls.push(name), [])])) as any;
    const owner = await replica(state, { standby: false });
    await owner.push(1);
    const waiting = await replica(state, {}, (rows, p) => {
      rows.sink('out', defineSink(logged('check', 'open', 'write')));
      rows.sink('bare', defineSink(logged('write')));
      p.source('more', defineSource(logged('check', 'open', 'partitions', 'read'))).persistentAggregate(
        'n',
        count(),
      );
    });
    await expect(waiting.push(2)).rejects.toMatchObject(STANDBY);
    await waiting.says(/^Not checked while standing by.*"bare"/);
    expect(waiting.notices[0]).toMatch(/^Standing by: another run has /);
    expect(calls).toEqual(['check', 'check']);
    expect(await waiting.job.stop()).toMatchObject({ rows: 0, txid: 1, stopped: true });
    await expect(waiting.push(2)).rejects.toMatchObject({ code: 'STOPPED' });
    await owner.push(3);
    expect(await waiting.job.get('rows', null)).toBe(2);
  });

  test('a replica that could not take over fails while the owner still runs', async () => {
    const state = await newState();
    const summing = (rows: any) => rows.persistentAggregate('total', sum(Number));
    const owner = await replica(state, {}, summing);
    await owner.push(1);
    const changed = await replica(state, {}, (rows) => rows.persistentAggregate('total', count()));
    await expect(changed.job.done).rejects.toThrow(/Cannot resume "total".* reset: \['total'\]/);
    const check = () => Promise.reject(new LeisterError('BAD_KEY', 'The key is wrong.'));
    const broken = await replica(state, {}, (rows) => rows.sink('out', defineSink({ check, write() {} })));
    await expect(broken.job.done).rejects.toThrow('The key is wrong.');
    await owner.push(2);
    expect(await owner.job.get('total', null)).toBe(3);
  });

  test('a check that never returns does not hold up the takeover', async () => {
    const state = await newState();
    const owner = await replica(state);
    await owner.push(1);
    let checks = 0;
    const sink = defineSink({ check: () => new Promise<void>(() => checks++), write() {} });
    const next = await replica(state, {}, (rows) => rows.sink('out', sink));
    await until(() => checks);
    await owner.job.stop();
    await until(() => next.job.active);
    await next.push(2);
    expect(await next.job.get('rows', null)).toBe(2);
  });
}
