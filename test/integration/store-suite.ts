// What the real command must do on every store that lives on a server.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  countDistinct,
  defineSink,
  defineSource,
  pipeline,
  pushSource,
  start,
  UnreachableError,
} from 'leister';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openReader } from '../../src/stores/open-store.ts';
import { expectRelease } from '../e2e/release.ts';
import { expectShop, shopArgs } from '../e2e/shop.ts';
import { expectSame, program, randomText, tally, wordsOf, workspace } from '../e2e/workspace.ts';
import { appendLaterInput, everyState, writeEarlierInput } from '../stores/formats/every-state.mjs';
import { collect } from '../stores/support.ts';
import { until } from '../support/cli.ts';
import { jsonlFile, tempDir } from '../support/files.ts';
import { retainSuite } from '../support/pushes.ts';

export interface Server {
  password: string;
  /** An unused value for `--state`, with the password in it. */
  newState(): Promise<string>;
  kill(): Promise<unknown>;
  restart(): Promise<unknown>;
}

const KILLS = Number(process.env.KILLS ?? 20);
const WORKERS = [1, 1, 2, 1, 1, 3, 1];

/** Reads state from the test's own process. Until a run has made it, its txid is 0. */
export function watch(state: string) {
  let reader: Awaited<ReturnType<typeof openReader>> | undefined;
  onTestFinished(() => reader?.close());
  const open = async () => (reader ??= await openReader(state, {}));
  const txid = async () => (await (await open().catch(() => undefined))?.head())?.txid ?? 0;
  return {
    open,
    txid,
    /** Waits for commits after the present one, and fails if the run ends first. */
    async advanced(run: { child: { exitCode: number | null }; output: { stderr: string } }, txids = 1) {
      const before = await txid();
      await until(async () => {
        expect(run.child.exitCode, run.output.stderr).toBeNull();
        await sleep(15);
        return (await txid()) >= before + txids;
      }, 200_000);
    },
    values: async (name = 'counts') =>
      new Map((await collect((await open()).query(name))).map(({ key, value }) => [JSON.parse(key), value])),
  };
}

export function storeSuite(server: () => Server) {
  describe('pushes', () => retainSuite(() => server().newState()));

  async function counting(lines: number) {
    const text = randomText(lines);
    const w = workspace({ 'in.txt': text });
    const state = await server().newState();
    const saved = watch(state);
    const args = [
      'run',
      program('words'),
      '--arg',
      'input=in.txt',
      '--arg',
      'output=out.jsonl',
      '--state',
      state,
    ];
    async function expectExact() {
      expectSame(await saved.values(), tally(wordsOf(text)));
      expect(jsonlFile(w.path('out.jsonl')).join(' ')).toBe(wordsOf(text).join(' '));
    }
    return { text, w, state, saved, args, expectExact };
  }

  test('a sink that is down falls behind alone, up to its limit, also across a restart', async () => {
    const state = await server().newState();
    const [away, well]: number[][] = [[], []];
    const notices: string[] = [];
    let isDown = true;
    const reach = () => {
      if (isDown) throw new UnreachableError('It is down.');
    };
    const rows = pushSource<number>();
    const both = pipeline('p', (p) => {
      const stream = p.source('in', rows);
      stream.sink(
        'away',
        defineSink<number>({ check: reach, open: reach, write: (taken) => away.push(...taken) }),
      );
      stream.sink('well', defineSink<number>({ write: (taken) => well.push(...taken) }));
    });
    const conf = { 'leister.sink.backlog.bytes': 500, 'topology.message.timeout.secs': 1 };
    const run = () => start(both, { state, follow: true, conf, onNotice: (text) => notices.push(text) });
    const isHeld = (times: number) =>
      notices.filter((text) => text.includes('holds the run back')).length === times;

    const first = await run();
    for (const row of [1, 2]) await rows.push([row]);
    const large = rows.push(Array.from({ length: 200 }, (_, i) => i + 3));
    await until(() => isHeld(1));
    await Promise.all([first.stop(), large]);
    const second = await run();
    onTestFinished(() => second.stop());
    const last = rows.push([203]);
    await until(() => isHeld(2));
    expect([away.length, well.length]).toEqual([0, 202]);
    const { stdout } = await workspace().ok('status', '--state', state, '--format', 'jsonl');
    expect(JSON.parse(stdout).sinks).toMatchObject([
      { sink: 'away', undeliveredTxids: 3, isFull: true, cause: expect.stringContaining('It is down.') },
      { sink: 'well', undeliveredTxids: 0, isFull: false, cause: null },
    ]);
    isDown = false;
    await last;
    await second.stop();
    const all = Array.from({ length: 203 }, (_, i) => i + 1);
    expect([away, well, await (await watch(state).open()).notes()]).toEqual([all, all, new Map()]);
  });

  test(`counts and output are exact after ${KILLS} kills with changing worker counts`, async () => {
    const { text, w, saved, args, expectExact } = await counting(KILLS * 500);
    const lines = text.split(/(?<=\n)/);
    for (let i = 0; i < KILLS; i++) {
      const run = w.launch(...args, '--batch-size', '3', '--workers', `${WORKERS[i % WORKERS.length]}`);
      await saved.advanced(run);
      await sleep((i * 7) % 20);
      run.child.kill('SIGKILL');
      expect((await run.exited).signal).toBe('SIGKILL');
      // The server may still finish a commit that was sent, so the counts are read between two equal heads.
      const reader = await saved.open();
      const { rows, values } = await until(async () => {
        const [{ rows }, values, after] = [await reader.head(), await saved.values(), await reader.head()];
        return rows === after.rows && { rows, values };
      });
      expect(rows).toBeLessThan(lines.length);
      expectSame(values, tally(wordsOf(lines.slice(0, rows).join(''))));
    }
    await w.ok(...args);
    await expectExact();
  }, 600_000);

  test('tables take changes that are larger than memory, and are computed again after a reset', async () => {
    const [w, state, orders] = [workspace(), await server().newState(), 6000];
    const args = (transactions) => [
      'run',
      ...shopArgs(w.cwd, orders, transactions, 1),
      '--state',
      state,
      '--workers',
      '2',
    ];
    for (const transactions of [1, 2, 3]) await w.ok(...args(transactions));
    expect((await w.ok(...args(3), '--reset', 'joined')).stderr).toContain('"joined" is computed from');
    expect(await watch(state).txid()).toBe(4);
    expectShop(w.cwd, orders, 3);
  }, 600_000);

  test('a release with renames, a migration and a rebuild is planned, killed, and made once', async () =>
    expectRelease(workspace(), await server().newState()));

  test('a run that is paused, superseded and resumed commits nothing more, and doubles no row', async () => {
    const { w, saved, args, expectExact } = await counting(3000);
    const old = w.launch(...args, '--batch-size', '1', '--follow');
    await saved.advanced(old, 3);
    old.child.kill('SIGSTOP');
    const next = w.launch(...args);
    // The paused run still holds the output file.
    await until(() => next.output.stderr.includes('must stop first') || next.child.exitCode !== null);
    const txid = await saved.txid();
    next.child.kill('SIGSTOP');
    old.child.kill('SIGCONT');
    expect(await old.exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Another run has taken over'),
    });
    expect(await saved.txid()).toBe(txid);
    next.child.kill('SIGCONT');
    expect((await next.exited).code, next.output.stderr).toBe(0);
    await expectExact();
  });

  test('a run and a reader wait for a server that is away, at the start and after a kill', async () => {
    const { text, w, state, saved, args, expectExact } = await counting(600);
    onTestFinished(async () => void (await server().restart()));
    await server().kill();
    const run = w.launch(...args, '--batch-size', '3', '--workers', '2', '--follow');
    await until(() => run.output.stderr.includes('Retrying: '));
    await server().restart();
    await saved.advanced(run, 3);
    await server().kill();
    const status = w.launch('status', '--state', state);
    await until(() => status.output.stderr.includes('Retrying: '));
    await server().restart();
    expect((await status.exited).code, status.output.stderr).toBe(0);
    await until(
      () => readFileSync(w.path('out.jsonl'), 'utf8').split('\n').length > wordsOf(text).length,
      200_000,
    );
    run.child.kill('SIGTERM');
    expect((await run.exited).code, run.output.stderr).toBe(0);
    await expectExact();
    expect(JSON.stringify([run.output, status.output])).not.toContain(server().password);
  });

  test('every command works, a wrong password is an error at once, and no password is shown or saved', async () => {
    const { password } = server();
    const state = await server().newState();
    const w = workspace({ 'in.txt': '{"t":1}\nnot json\n{"t":2}\n' });
    const run = ['run', program('windows'), '--arg', 'input=in.txt', '--arg', 'output=out.jsonl', '--state'];
    const results = [await w.ok(...run, state, '--format', 'jsonl')];
    for (const command of ['query tens', 'status', 'checkpoints', 'dead-letters', 'savepoint a.db']) {
      results.push(await w.ok(...command.split(' '), '--state', state));
    }
    const [summary, query, status, checkpoints, letters] = results.map(({ stdout }) =>
      JSON.parse(stdout.split('\n')[0] || '0'),
    );
    expect(summary).toMatchObject({ state: state.replace(password, '***'), deadLettersKept: 1 });
    expect(query).toEqual({ key: 'a', start: 0, end: 10, value: { rows: 2, times: 3 } });
    expect([status.deadLetters, checkpoints.txid, letters.row]).toEqual([1, summary.txid, 'not json']);
    const narrowed = ['--source', letters.source, '--search', 'NOT J'];
    expect((await w.ok('dead-letters', '--purge', ...narrowed, '--state', state)).stderr).toContain(
      'Purged 1 dead letter',
    );
    results.push(await w.fails(1, /already holds state/, ...run, state, '--from', 'a.db'));
    results.push(await w.fails(2, /unknown option/, 'status', `--stat=${state}`));
    results.push(await w.fails(1, /password/i, ...run, state.replace(password, `${password}x`)));
    expect(results.at(-1)!.stderr).not.toContain('Retrying');
    expect(JSON.stringify(results) + readFileSync(w.path('a.db'), 'latin1')).not.toContain(password);
  });

  test('a pipeline that moves here by savepoint, and back, ends equal to one that stayed on SQLite', async () => {
    async function history(later: (dir: string) => string[]) {
      const dir = tempDir();
      const out: unknown[] = [];
      const write = (rows: unknown[]) => void out.push(...rows);
      let state = join(dir, 'first.db');
      // This leaves open windows, timers, dead letters, and rows in the outbox of a sink that failed.
      writeEarlierInput(dir);
      const failing = everyState(dir, { refuses: 'y', write: () => Promise.reject(new Error('down')) });
      const first = await start(failing, {
        state,
        onError: 'dead-letter',
        conf: { 'leister.retries': 0 },
        onNotice() {},
      });
      await expect(first.done).rejects.toThrow('down');
      expect((await (await watch(state).open()).counts()).undelivered).toContainEqual({
        sink: 'out',
        txids: 1,
      });
      appendLaterInput(dir);
      for (const [i, next] of later(dir).entries()) {
        const from = next === state ? undefined : join(dir, `${i}.savepoint`);
        if (from) await (await watch(state).open()).savepoint(from);
        const options = {
          state: (state = next),
          from,
          retryDeadLetters: true,
          drain: i === 1,
          onNotice() {},
        };
        await (
          await start(everyState(dir, { write }), options)
        ).done;
      }
      const reader = await watch(state).open();
      const states = [];
      for (const { name } of await reader.catalog()) states.push([name, await collect(reader.query(name))]);
      const letters = (await reader.letters({ afterId: 0, limit: 99 })).map(({ id, reason, row }) => [
        id,
        reason,
        row,
      ]);
      const { txid, rows, progress } = await reader.head();
      return { out, states, letters, txid, rows, progress, copy: jsonlFile(join(dir, 'copy.jsonl')) };
    }
    const stayed = await history((dir) => [join(dir, 'first.db'), join(dir, 'first.db')]);
    expect([stayed.out.length, stayed.letters.length, stayed.copy]).toEqual([24, 2, ['x', 'y', 'x']]);
    const [one, other] = [await server().newState(), await server().newState()];
    expect(await history(() => [one, one])).toEqual(stayed);
    expect(await history((dir) => [other, join(dir, 'back.db')])).toEqual(stayed);
  });

  test('a ttl is added to every key, expires them, and is removed again', async () => {
    const state = await server().newState();
    const keys = [...Array.from({ length: 2500 }, (_, n) => `k${n}`), 'é'.repeat(3000), '😀'];
    const rows = [...keys.map((k) => ({ k, t: 1 })), { k: 'a', t: 500 }];
    async function run(more: typeof rows, options: { ttl?: number }) {
      rows.push(...more);
      const source = defineSource({
        partitions: () => ['all'],
        read: (_, from: number | undefined = 0) => ({ rows: rows.slice(from), position: rows.length }),
      });
      const job = pipeline('ttl', (p) => {
        const keyed = p
          .source('in', source)
          .eventTime((row) => row.t, { lag: 0 })
          .groupBy((row) => row.k);
        keyed.persistentAggregate(
          'counts',
          countDistinct((row) => row.t),
          options,
        );
      });
      await (
        await start(job, { state, onNotice() {} })
      ).done;
      return watch(state).values();
    }
    await run([], {});
    const added = await run(
      [
        { k: 'a', t: 500 },
        { k: 'a', t: 598 },
        { k: 'b', t: 599 },
      ],
      { ttl: 100 },
    );
    expectSame(added, new Map([...keys.map((k) => [k, 1] as const), ['a', 2]]));
    expect([...(await run([{ k: 'b', t: 600 }], { ttl: 100 }))]).toEqual([
      ['a', 2],
      ['b', 1],
    ]);
    expect([...(await run([{ k: 'a', t: 9000 }], {}))]).toEqual([
      ['a', 3],
      ['b', 2],
    ]);
  });

  test("a topology's stateful bolt resumes from the server, and stops when another run takes over", async () => {
    const w = workspace();
    writeFileSync(
      w.path('ticks.mjs'),
      `import { TopologyBuilder } from 'leister/core';
      const builder = new TopologyBuilder();
      builder.setStatefulBolt('runs', () => ({
        initState(state) {
          state.set('starts', state.get('starts', 0) + 1);
          setInterval(() => state.set('ticks', state.get('ticks', 0) + 1), 50);
        },
        execute() {},
      })).shuffleGrouping('idle');
      builder.setSpout('idle', () => ({ outputs: { default: ['n'] }, nextTuple() {} }));
      export default builder.createTopology();`,
    );
    const state = await server().newState();
    const saved = watch(state);
    const args = ['run', 'ticks.mjs', '--state', state, '--conf', 'topology.state.checkpoint.interval.ms=50'];
    const first = w.launch(...args);
    await saved.advanced(first);
    const second = w.launch(...args);
    expect(await first.exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Another run has taken over'),
    });
    await saved.advanced(second);
    expect((await saved.values('runs')).get('starts')).toBe(2);

    await w.ok('savepoint', 'moved.db', '--state', state);
    second.child.kill('SIGKILL');
    await w.fails(1, /--overwrite/, ...args, '--from', 'moved.db');
    await w.fails(
      1,
      /another program/,
      ...args,
      '--from',
      'moved.db',
      '--overwrite',
      '--conf',
      'topology.name=x',
    );
    const other = await server().newState();
    w.launch(...args.with(3, other), '--from', 'moved.db');
    const moved = watch(other);
    await until(async () => (await moved.values('runs').catch(() => undefined))?.get('starts') === 3);
  });
}
