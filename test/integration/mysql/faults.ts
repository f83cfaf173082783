import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { workspace } from '../../e2e/workspace.ts';
import { killOnMysql } from '../../soak/mysql/kills.mjs';
import { until } from '../../support/cli.ts';
import { isMariaDb, opened, server, userWith } from './support.ts';

const waitingMayHelp = (said: RegExp) => ({ code: 'UNREACHABLE', message: expect.stringMatching(said) });
const numbersIn = async (t: string) =>
  (await server.query(`SELECT n FROM ${t} ORDER BY n`)).map(({ n }) => n);

async function setGlobal(name: string, value: number) {
  const [{ was }] = await server.query(`SELECT @@global.${name} AS was`);
  await server.query(`SET GLOBAL ${name} = ${value}`);
  const restore = () => server.query(`SET GLOBAL ${name} = ${was}`);
  onTestFinished(restore);
  return restore;
}

describe('faults', () => {
  test('a server that may lose commits is warned of', async () => {
    const { options } = await server.newTable('n int');
    // Only MySQL has a binary log by default.
    await setGlobal('sync_binlog', 0);
    expect((await opened(options)).notices).toEqual(
      isMariaDb ? [] : [expect.stringContaining('sync_binlog = 0')],
    );
    await setGlobal('innodb_flush_log_at_trx_commit', 2);
    expect((await opened(options)).notices).toEqual([
      expect.stringContaining('innodb_flush_log_at_trx_commit = 2'),
    ]);
  });

  test('a read-only server is waited for', async () => {
    const { options, schema, t } = await server.newTable('n int');
    const write = await opened({ ...options, url: await userWith(schema, `ALL ON ${schema}.*`) });
    const restore = await setGlobal('read_only', 1);
    await expect(write({ n: 1 })).rejects.toMatchObject(waitingMayHelp(/read.only/));
    await restore();
    await write({ n: 2 });
    expect(await numbersIn(t)).toEqual([2]);
  });

  test('a table that is altered under an open sink is looked at again', async () => {
    const { options, t } = await server.newTable('id serial, n decimal(5,2)');
    const write = await opened(options);
    await write({ n: 1 });
    await write({ n: 2 });
    await server.query(`ALTER TABLE ${t} MODIFY n int`);
    await expect(write({ n: 3.5 })).rejects.toMatchObject(waitingMayHelp(/was altered/));
    await write.reopen();
    await expect(write({ n: 3.5 })).rejects.toThrow('has a fraction');
    await server.query(`ALTER TABLE ${t} ENGINE = MyISAM`);
    await expect(write({ n: 4 })).rejects.toMatchObject(waitingMayHelp(/was altered/));
    expect(await numbersIn(t)).toEqual([1, 2]);
  });

  test('the loser of a deadlock writes nothing, and may try again', async () => {
    const { options, t } = await server.newTable('n int PRIMARY KEY');
    const write = await opened({ ...options, key: ['n'] });
    const rival = await server.connect();
    onTestFinished(() => rival.destroy());
    // The larger transaction wins.
    await rival.query(
      `BEGIN; INSERT INTO ${t} VALUES ${Array.from({ length: 50 }, (_, i) => `(${10 + i})`)}`,
    );
    let waits: Promise<unknown>;
    const cross = (part: number) => void (part === 1 && (waits = rival.query(`INSERT INTO ${t} VALUES (1)`)));
    await expect(write.parts(inParts([{ n: 1 }, { n: 10 }], 1, cross))).rejects.toMatchObject(
      waitingMayHelp(/Deadlock/),
    );
    await waits!;
    await rival.query('ROLLBACK');
    await write({ n: 2 });
    expect(await numbersIn(t)).toEqual([2]);
  });

  test('a server that stops answering is noticed', async () => {
    const { options, t } = await server.newTable('n int');
    const write = await opened(options);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    server.pause();
    try {
      let error: unknown;
      write({ n: 1 }).catch((thrown) => (error = thrown));
      await vi.waitFor(
        async () => {
          await vi.advanceTimersByTimeAsync(5000);
          expect(error).toMatchObject(waitingMayHelp(/does not answer/));
        },
        { timeout: 60_000 },
      );
    } finally {
      vi.useRealTimers();
      server.resume();
    }
    await write({ n: 2 });
    expect(await numbersIn(t)).toEqual([2]);
  });

  test('a paused process loses its locks and repeats nothing when it wakes, while a slow one keeps its own', async () => {
    const [slow, { options, t }] = [await server.newTable('n int'), await server.newTable('n int')];
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    const write = await opened(slow.options);
    const slowly = write.parts(inParts([{ n: 1 }, { n: 2 }], 1, (part) => part === 1 && released));

    // It stops itself between two parts, and when it wakes does what a run would.
    const old = workspace({
      'in.jsonl': '{"n":1}\n{"n":2}\n',
      'copy.mjs': `import { pipeline, readJsonl } from 'leister';
        import { writeMysql } from 'leister/mysql';
        const sink = writeMysql(${JSON.stringify(options)});
        let pauses = 1;
        async function* parts(rows, delivery) {
          yield rows.slice(0, 1);
          if (pauses-- > 0) {
            console.error(JSON.stringify(delivery));
            process.kill(process.pid, 'SIGSTOP');
          }
          yield rows.slice(1);
        }
        const write = (rows, delivery, context) =>
          sink.writeParts({ [Symbol.asyncIterator]: () => parts(rows, delivery) }, delivery, context);
        export default pipeline('copy', (p) =>
          void p.source('in', readJsonl('in.jsonl')).sink('out', { open: sink.open, close: sink.close, write }));`,
    }).launch('run', 'copy.mjs');
    let told = '';
    old.child.stderr!.on('data', (text) => (told += text));
    await until(() => told.includes('"txid":1') || old.child.exitCode !== null, 200_000);
    expect(told).toContain('"txid":1');

    const lineage = /"lineage":"(.*?)"/.exec(told)![1];
    const succeed = async () => (await opened(options, { lineage }))({ n: 1 }, { n: 2 });
    await vi.waitFor(
      () =>
        succeed().catch((error) => {
          expect.soft(error).toMatchObject(waitingMayHelp(/Lock wait timeout/));
          throw error;
        }),
      { timeout: 200_000 },
    );
    expect(await numbersIn(t)).toEqual([1, 2]);
    old.child.kill('SIGCONT');
    expect(await old.exited).toMatchObject({ code: 0, stderr: expect.stringContaining('is not available') });
    expect(await numbersIn(t)).toEqual([1, 2]);

    release();
    await slowly;
    expect(await numbersIn(slow.t)).toEqual([1, 2]);
  });

  test('results are exact through kills of a run and of the server', async () => {
    const kills = Number(process.env.KILLS ?? 4);
    expect(await killOnMysql(server, { seed: 1, kills })).toMatchObject({ kills, serverKills: 1 });
  });
});
