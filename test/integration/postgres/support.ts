// A run of payments.mjs with what it must lead to, and a store and a sink to call by hand.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { writePostgres } from '../../../src/postgres.ts';
import { postgresServer } from '../../../src/stores/postgres/server.ts';
import { workspace } from '../../e2e/workspace.ts';
import { NAMES } from '../../stores/support.ts';
import { until } from '../../support/cli.ts';
import { jsonlFile } from '../../support/files.ts';

type Sql = (text: string) => Promise<any[]>;
let count = 0;

export const withParameters = (url: string, more: string) => `${url}${url.includes('?') ? '&' : '?'}${more}`;

/** The run's state and tables are at `url`, and `sql` looks at them. */
export async function payments(url: string, sql: Sql) {
  const schema = `payments_${++count}`;
  await sql(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.totals (key text PRIMARY KEY, value integer);
    CREATE TABLE ${schema}.ledger (id integer, account text, cents integer)`);
  const w = workspace({ 'in.jsonl': '' });
  const all: { id: number; account: string; cents: number }[] = [];
  const args = [
    ...['run', join(import.meta.dirname, 'payments.mjs'), '--arg', `url=${url}`, '--arg', `schema=${schema}`],
    ...['--state', withParameters(url, `namespace=${schema}_state`)],
  ];
  const delivered = async () => Number((await sql(`SELECT count(*) FROM ${schema}.ledger`))[0].count);
  return {
    w,
    args,
    add(numRuns: number) {
      const payment = fc.record({ account: fc.nat(20).map((n) => `a${n}`), cents: fc.nat(99_999) });
      for (const one of fc.sample(fc.noBias(payment), { numRuns, seed: all.length })) {
        all.push({ id: all.length, ...one });
        w.append('in.jsonl', `${JSON.stringify(all.at(-1))}\n`);
      }
    },
    /** Waits until the run has delivered more, or all, and fails if it ends first. */
    async advanced(run: ReturnType<typeof w.launch>, to?: 'the end') {
      const least = to ? all.length : Math.min(all.length, (await delivered()) + 1);
      await until(async () => {
        expect(run.child.exitCode, run.output.stderr).toBeNull();
        return (await delivered()) >= least;
      }, 120_000);
    },
    async expectExact() {
      const totals = {};
      for (const { account, cents } of all) totals[account] = (totals[account] ?? 0) + cents;
      const objectOf = async (select: string) =>
        Object.fromEntries((await sql(select)).map(({ key, value }) => [key, value]));
      expect(await sql(`SELECT * FROM ${schema}.ledger ORDER BY id`)).toEqual(all);
      expect(jsonlFile(w.path('copy.jsonl'))).toEqual(all);
      expect(await objectOf(`SELECT * FROM ${schema}.totals`)).toEqual(totals);
      const state = `SELECT key::json, value FROM ${schema}_state.state WHERE name = 'totals'`;
      expect(await objectOf(state)).toEqual(totals);
    },
  };
}

export async function openStore(url: string, namespace: string) {
  const store = await postgresServer.open(withParameters(url, `namespace=${namespace}`));
  onTestFinished(() => store.close());
  return store;
}

/** With the state `s` and the sink `out`, owned by `me`. */
export async function ownedStore(url: string, namespace = `state_${++count}`) {
  const store = await openStore(url, namespace);
  await store.alter({ pipeline: 'p', declare: NAMES, reset: [] });
  await store.recover('me', true);
  return store;
}

/** Opens a sink, and gives a function that delivers a txid. */
export async function openSink(url: string, table: string, more = {}) {
  const sink = writePostgres<object>({ url, table, ...more });
  const context: any = {
    pipeline: 'p',
    name: table,
    lineage: `${++count}`,
    notice() {},
    committedTxid: () => 0,
  };
  onTestFinished(() => sink.close!());
  await sink.open!(context);
  return async (txid: number, ...rows: object[]) =>
    sink.write(rows, { lineage: context.lineage, txid }, context);
}

export const unreachable = (words = '') => ({ code: 'UNREACHABLE', message: expect.stringContaining(words) });
