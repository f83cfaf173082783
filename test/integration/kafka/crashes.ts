import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { parseJsonl } from '../../support/files.ts';
import { startPostgres } from '../servers/postgres.mjs';
import { committed, runSpout } from './spout.ts';
import {
  consumeJson,
  kafka,
  newTopic,
  produce,
  range,
  transactionalProducer,
  unique,
  values,
} from './support.ts';

const KILLS = Number(process.env.KILLS ?? 20);
const SEED = Number(process.env.SEED ?? 1);
const SLICE = 600;
const WINDOW_MS = 100;

describe('crashes', () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres?.stop());

  test.for(['initTransactions', 'commitTransaction'])(
    'a run that is paused before %s, superseded and resumed doubles no row, and its successor goes on',
    async (method) => {
      const [from, to] = [await newTopic(), await newTopic()];
      const { launch, path } = workspace({
        'relay.mjs': `
          import { writeFileSync } from 'node:fs';
          import { createRequire } from 'node:module';
          import { pipeline } from 'leister';
          import { readKafka, writeKafka } from 'leister/kafka';
          const brokers = '${kafka.brokers}';
          export default pipeline('relay', (p) => {
            if (p.arg('pause', 'no') === 'yes') {
              const { prototype } = createRequire(import.meta.url)('@confluentinc/kafka-javascript').Producer;
              const real = prototype.${method};
              prototype.${method} = function (...args) {
                prototype.${method} = real;
                this.flush(10_000, () => {
                  writeFileSync('paused', '');
                  process.kill(process.pid, 'SIGSTOP');
                  real.apply(this, args);
                });
              };
            }
            p.source('in', readKafka({ brokers, topic: '${from}' }))
              .map((record) => record.value)
              .sink('out', writeKafka({ brokers, topic: '${to}' }));
          });`,
      });
      const run = ['run', 'relay.mjs', '--follow', '--state', await postgres.newState()];
      const arrived = (count: number) => until(async () => (await consumeJson(to)).length >= count);
      await produce(from, values(range(10)));
      const old = launch(...run, '--arg', 'pause=yes');
      await until(() => existsSync(path('paused')));
      const successor = launch(...run);
      await produce(from, values(range(10, 10)));
      await arrived(20);
      old.child.kill('SIGCONT');
      expect(await old.exited).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/taken over this state/),
      });
      await produce(from, values(range(10, 20)));
      await arrived(30);
      successor.child.kill('SIGINT');
      expect(await successor.exited).toMatchObject({ code: 0 });
      expect(await consumeJson(to)).toEqual(range(30));
    },
  );

  test(
    `windows to Kafka and totals to PostgreSQL are exact through ${KILLS} kills of each run, and kills of both servers`,
    { timeout: 900_000 },
    async () => {
      const [input, output] = [await newTopic(3), await newTopic(2)];
      const payment = fc.noBias(fc.record({ shop: fc.nat(9), cents: fc.integer({ min: 1, max: 99_999 }) }));
      const payments = fc
        .sample(payment, { numRuns: (KILLS + 5) * SLICE, seed: SEED })
        .map(({ shop, cents }, time) => ({ shop: `shop${shop}`, cents, time }));
      let sent = 0;
      const send = (count = SLICE) =>
        produce(
          input,
          payments.slice(sent, (sent += count)).map((value) => ({ value, partition: value.time % 3 })),
        );
      const { transact } = await transactionalProducer();
      await transact('abort', input, values([{ shop: 'aborted', cents: 1, time: 0 }]));
      await postgres.query('CREATE TABLE totals (shop text PRIMARY KEY, payments int, cents bigint)');
      await postgres.query('CREATE TABLE history (shop text, payments int, cents bigint)');
      const program = (name: string, rest: string) => `
        import { count, pipeline, sum, tumbling } from 'leister';
        import { readKafka, writeKafka } from 'leister/kafka';
        import { writePostgres } from 'leister/postgres';
        const [brokers, url] = ${JSON.stringify([kafka.brokers, postgres.url])};
        const figures = { payments: count(), cents: sum((payment) => payment.cents) };
        export default pipeline('${name}', (p) => {
          const payments = p.source('in', readKafka({ brokers, topic: '${input}' })).map((record) => record.value);
          ${rest}
        });`;
      const folder = workspace({
        'windows.mjs': program(
          'windows',
          `payments.eventTime((payment) => payment.time, { lag: 0 })
            .groupBy((payment) => payment.shop).window(tumbling(${WINDOW_MS})).aggregate('windows', figures)
            .sink('out', writeKafka({ brokers, topic: '${output}', key: (row) => row.key }));`,
        ),
        'totals.mjs': program(
          'totals',
          `const rows = payments.groupBy((payment) => payment.shop).persistentAggregate('totals', figures)
            .newValues().map(({ key, value }) => ({ shop: key, ...value }));
          rows.sink('latest', writePostgres({ url, table: 'totals', key: ['shop'] }));
          rows.sink('all', writePostgres({ url, table: 'history' }));`,
        ),
      });
      const names = ['windows', 'totals'];
      const run = (name: string, ...flags: string[]) => [
        'run',
        `${name}.mjs`,
        '--state',
        `${name}.db`,
        ...flags,
      ];

      // A spout lives through the same kills of the broker.
      const group = unique('group');
      const spouted = new Set<number>();
      await runSpout({ topic: input, group, commitEvery: '1s' }, (tuple, collector) => {
        spouted.add(tuple.values.value.time);
        collector.ack(tuple);
      });

      const delaysMs = fc.sample(fc.noBias(fc.nat(80)), { numRuns: KILLS * 2, seed: SEED });
      for (const round of range(KILLS)) {
        const flags = ['--follow', '--batch-size', '20', '--workers', round % 4 === 1 ? '2' : '1'];
        const runs = names.map((name) => folder.launch(...run(name, ...flags)));
        const says = (i: number, message: RegExp) => until(() => message.test(runs[i]!.output.stderr));
        /** Sends more, and acts for each run as soon as it has committed. */
        const progress = async (then: (i: number) => unknown = () => {}) => {
          const before = await Promise.all(names.map((name) => folder.txid(`${name}.db`)));
          await send();
          await Promise.all(
            names.map(async (name, i) => {
              await until(async () => {
                expect(runs[i]!.child.exitCode, runs[i]!.output.stderr).toBeNull();
                await sleep(10);
                return (await folder.txid(`${name}.db`)) > before[i]!;
              }, 120_000);
              await then(i);
            }),
          );
        };
        if (round === 6 || round === 14) {
          await progress();
          await kafka.kill();
          for (const i of [0, 1])
            await says(i, /Retrying: The (source|sink) "\w+" is unreachable: .*(Kafka|topic)/);
          await kafka.restart();
        } else if (round === 3 || round === 11) {
          await progress((i) => i === 1 && postgres.kill());
          await send(SLICE / 10);
          await says(1, /Retrying: The sink "\w+" is unreachable/);
          await postgres.restart();
        }
        await progress(async (i) => {
          await sleep(delaysMs[round * 2 + i]);
          runs[i]!.child.kill('SIGKILL');
          expect(await runs[i]!.exited).toMatchObject({ signal: 'SIGKILL' });
        });
      }
      await send(payments.length - sent);
      await Promise.all([folder.ok(...run('windows', '--drain')), folder.ok(...run('totals'))]);

      const tally = (keyOf: (payment: (typeof payments)[number]) => string) => {
        const sums = new Map<string, [number, number]>();
        for (const one of payments) {
          const [count, cents] = sums.get(keyOf(one)) ?? [0, 0];
          sums.set(keyOf(one), [count + 1, cents + one.cents]);
        }
        return Array.from(sums, ([key, [count, cents]]) => `${key} ${count} ${cents}`).sort();
      };
      const windows = tally(({ shop, time }) => `${shop} ${time - (time % WINDOW_MS)}`);
      // The console consumer stops after a number of records, so each partition gets one that marks its end.
      await produce(output, [...values(['end'], 0), ...values(['end'], 1)]);
      const printed = await kafka.tool(
        ...['consumer.ConsoleConsumer', '--topic', output, '--from-beginning'],
        ...['--isolation-level', 'read_committed', '--timeout-ms', '60000'],
        ...['--max-messages', String(windows.length + 2)],
      );
      const lineOf = (row: any) =>
        row === 'end' ? row : `${row.key} ${row.start} ${row.value.payments} ${row.value.cents}`;
      expect(parseJsonl(printed).map(lineOf).sort()).toEqual(['end', 'end', ...windows]);

      const lines = async (table: string) =>
        (await postgres.query(`SELECT concat_ws(' ', shop, payments, cents) AS line FROM ${table}`))
          .map(({ line }: any) => line)
          .sort();
      expect(await lines('totals')).toEqual(tally(({ shop }) => shop));
      // An upsert would hide a delivery that was made twice.
      const history = await lines('history');
      expect(history).toEqual([...new Set(history)]);
      expect(history).toEqual(expect.arrayContaining(tally(({ shop }) => shop)));

      const third = payments.length / 3;
      await committed(group, [third + 2, third, third]);
      expect([spouted.size, spouted.has(payments.length - 1)]).toEqual([payments.length, true]);
    },
  );
});
