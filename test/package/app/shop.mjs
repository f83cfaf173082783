// What a server does with Leister, whatever has bundled it. Each call adds the same sales to the state.
import { readFileSync, writeFileSync } from 'node:fs';
import * as leister from 'leister';
import { LocalCluster } from 'leister/core';
import * as hbase from 'leister/hbase';
import * as kafka from 'leister/kafka';
import * as parquet from 'leister/parquet';
import * as postgres from 'leister/postgres';
import * as redis from 'leister/redis';

const { count, openState, pipeline, pushSource, readCsv, start, sum, tumbling, writeJsonl } = leister;

const isPaid = (sale) => sale.cents > 0;

function shopOf(sales) {
  return pipeline('shop', (p) => {
    const timed = p.source('sales', sales).eventTime((sale) => sale.at, { lag: '1h' });
    const byTill = timed.filter((sale) => isPaid(sale)).groupBy((sale) => sale.till);
    byTill.persistentAggregate(
      'cents',
      sum((sale) => sale.cents),
    );
    // These hold rows from one build to the next.
    const refunds = timed.filter((sale) => !isPaid(sale)).groupBy((refund) => refund.till);
    byTill
      .join('refunded', refunds, { within: '1m' })
      .groupBy((pair) => pair.key)
      .persistentAggregate('pairs', count());
    byTill
      .window(tumbling('1d'))
      .aggregate('daily', count())
      .groupBy((day) => day.key)
      .persistentAggregate('days', count());
  });
}

const refusalOf = (promise) => promise.then(String, ({ code, message }) => `${code}: ${message}`);

export async function sell(state) {
  const notices = [];
  const sales = pushSource();
  const job = await start(shopOf(sales), { state, follow: true, onNotice: (text) => notices.push(text) });
  const at = new Date('2020-01-01T12:00Z');
  await sales.push([250, 1000, -250].map((cents) => ({ till: 'north', cents, at })));
  const got = await job.get('cents', 'north');

  const watched = [];
  for await (const { value } of job.watch('cents')) {
    if (watched.push(value) === 2) break;
    await sales.push([{ till: 'north', cents: 5, at }]);
  }

  const dashboard = job.dashboard();
  const ask = (path) => dashboard(new Request(`http://localhost/${path}`));
  // It answers so until it has opened the state.
  while ((await ask('api/state/cents')).status === 503) await new Promise((go) => setTimeout(go, 50));
  const assets = (await (await ask('')).text()).match(/(?<=(src|href)=")page\/[^"]+/g);
  const statuses = await Promise.all([...assets, 'metrics'].map(async (path) => (await ask(path)).status));
  const { entries } = await (await ask('api/state/cents')).json();
  await job.stop();

  const saved = openState(state);
  const [kept, [day]] = [await saved.get('cents', 'north'), await saved.get('daily', 'north')];
  await saved.close();
  const listed = entries.map(({ value }) => value);
  return { got, watched, statuses: [...new Set(statuses)], listed, kept, today: day.value, notices };
}

/** Files, whose reader loads more of itself for a time zone. */
export async function copy(folder) {
  writeFileSync(`${folder}/in.csv`, 'at\n2020-07-01 12:00\n');
  const columns = { at: { type: 'time', zone: 'Europe/Oslo' } };
  const program = pipeline('copy', (p) => {
    p.source('in', readCsv(`${folder}/*.csv`, { columns })).sink('out', writeJsonl(`${folder}/out.jsonl`));
  });
  await (
    await start(program, { state: `${folder}/copy.db` })
  ).done;
  return readFileSync(`${folder}/out.jsonl`, 'utf8');
}

export async function limits(folder, redisUrl) {
  const [state, url] = [`${folder}/limits.db`, new URL(`file://${folder}/program.mjs`)];
  return {
    connectors: [hbase, kafka, parquet, postgres, redis].flatMap(Object.keys).sort(),
    workers: await refusalOf(start(shopOf(pushSource()), { state, workers: 2 })),
    url: await refusalOf(start(url, { state, workers: 2 })),
    topology: await refusalOf(new LocalCluster().submitTopology('words', {}, url)),
    client: await refusalOf(start(shopOf(pushSource()), { state: redisUrl })),
  };
}

export const exercise = async ({ states, folder, redisUrl }) => ({
  sold: await Promise.all(states.map(sell)),
  copied: await copy(folder),
  limits: await limits(folder, redisUrl),
});
