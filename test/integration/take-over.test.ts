// A new run proves itself before it takes a server's state. Kafka's checks are in kafka/check.ts.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { count, defineSink, openState, pipeline, pushSource, readLines, start, writeJsonl } from 'leister';
import { writePostgres } from 'leister/postgres';
import { readRedisStream, writeRedis } from 'leister/redis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openReader } from '../../src/stores/open-store.ts';
import { planSubmission } from '../../src/run/storm/submission.ts';
import { collect } from '../stores/support.ts';
import { until } from '../support/cli.ts';
import { tempDir } from '../support/files.ts';
import { ownServer, sharedServer } from './redis/support.ts';
import { startPostgres } from './servers/postgres.mjs';

let postgres;
let made = 0;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres?.stop());
const redis = sharedServer();

const copying = (source: any, sink: any, more = (_rows: any): unknown => 0) =>
  pipeline('copy', (p) => {
    const rows = p.source('in', source);
    rows.sink('out', sink);
    rows.groupBy(() => 'all').persistentAggregate('totals', { rows: count() });
    more(rows);
  });

async function read<T>(state: string, use: (reader: any) => Promise<T>) {
  const reader = await openReader(state);
  return use(reader).finally(() => reader.close());
}

/** A run that follows a file into another, and has delivered its first row. */
async function healthy(state: string, sinkTo: (path: string) => any = writeJsonl) {
  const dir = tempDir();
  const [input, output] = [join(dir, 'in.txt'), join(dir, 'out.jsonl')];
  const notices: string[] = [];
  async function begin(program: any, more = {}) {
    const job = await start(program, {
      state,
      follow: true,
      onNotice: (text) => notices.push(text),
      ...more,
    });
    job.done.catch(() => {});
    onTestFinished(() => job.stop().then(undefined, () => {}) as Promise<void>);
    return job;
  }
  let lines = 0;
  async function flows() {
    writeFileSync(input, 'x\n', { flag: 'a' });
    lines++;
    await until(() => readFileSync(output, 'utf8') === '"x"\n'.repeat(lines));
  }
  writeFileSync(input, '');
  writeFileSync(output, '');
  const job = await begin(copying(readLines(input), sinkTo(output)));
  await flows();
  const fence = () => read(state, async (reader) => (await reader.head()).attempt);
  return { dir, input, output, notices, begin, flows, fence, job };
}

async function newTable(columns = 'n integer') {
  const schema = `s${++made}`;
  await postgres.query(`CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.t (${columns})`);
  return { url: postgres.url, schema, table: 't' };
}

describe.each([
  ['PostgreSQL', () => postgres.newState()],
  ['Redis', async () => `${redis.url}?namespace=n${++made}`],
])('state on %s', (_, newState) => {
  test('a run that cannot work leaves the healthy one alone, and one that can takes over', async () => {
    const state = await newState();
    const { dir, input, output, begin, flows, fence, job } = await healthy(state);
    const from = join(dir, 'saved.db');
    await read(state, (reader) => reader.savepoint(from));
    const before = await fence();
    const [source, sink] = [readLines(input), writeJsonl(output)];
    const adding = (other: any) => copying(source, sink, (rows) => rows.sink('more', other));
    const wrong: [any, RegExp][] = [
      [copying(source, writeJsonl(join(input, 'out'))), /not a folder/],
      [copying(readLines(dir), sink), /is a folder/],
      [adding(writeJsonl(input)), /already holds data/],
      [adding(writePostgres({ url: postgres.url, table: 'none' })), /no such table/],
      [adding(writeRedis({ url: redis.url.replace(redis.password, 'wrong'), write() {} })), /password/i],
      [copying(source, sink, (rows) => rows.groupBy(String).statefulBolt('rule', () => ({}))), /execute/],
    ];
    for (const [program, why] of wrong) {
      await expect(begin(program)).rejects.toThrow(why);
      await expect(begin(program, { from, overwrite: true })).rejects.toThrow(why);
    }
    await expect(begin(copying(source, sink), { reset: ['out'] })).rejects.toThrow('already holds data');
    await flows();
    expect(await fence()).toBe(before);

    await begin(adding(writeJsonl(join(dir, 'new', 'more.jsonl'))));
    await expect(job.done).rejects.toMatchObject({ code: 'SUPERSEDED' });
    await flows();
    await expect(collect(openStateFor(state).entries('totals', { top: 1 }))).rejects.toThrow(
      'ranks only numbers',
    );
  });

  test('a restore over a healthy run outlasts its lock on the output', async () => {
    const state = await newState();
    // The first run keeps its lock until the second has asked for it.
    let isAsked = false;
    const { dir, input, output, begin, flows, job } = await healthy(state, (path) => {
      const sink = writeJsonl(path);
      let isOpen = false;
      return {
        ...sink,
        open: (context) => ((isOpen = true), sink.open!(context)),
        close: () => until(() => isAsked || !isOpen).then(() => sink.close!()),
      };
    });
    const from = join(dir, 'saved.db');
    await read(state, (reader) => reader.savepoint(from));
    const sink = writeJsonl(output);
    const asking = { ...sink, open: (context) => ((isAsked = true), sink.open!(context)) };
    const second = await begin(copying(readLines(input), asking), { from, overwrite: true });
    await Promise.race([second.done, expect(job.done).rejects.toMatchObject({ code: 'SUPERSEDED' })]);
    await Promise.race([second.done, flows()]);
  });

  test('a restore says how many pushed rows it erases', async () => {
    const [state, votes, from] = [await newState(), pushSource(), join(tempDir(), 'saved.db')];
    const notices: string[] = [];
    const options = { state, follow: true, onNotice: (text: string) => notices.push(text) };
    const poll = pipeline('poll', (p) => void p.source('votes', votes).persistentAggregate('tally', count()));
    const job = await start(poll, options);
    await votes.push([1]);
    await read(state, (reader) => reader.savepoint(from));
    await votes.push([2, 3]);
    await job.stop();
    await (await start(poll, { ...options, from, overwrite: true })).stop();
    await (await start(poll, { ...options, from, state: await newState() })).stop();
    expect(notices.filter((text) => /gone/.test(text))).toEqual([
      expect.stringMatching(/At least 2 rows/),
      expect.stringMatching(/Any rows/),
    ]);
  });
});

function openStateFor(state: string) {
  const saved = openState(state);
  onTestFinished(() => saved.close());
  return saved;
}

test('a sink that is out of reach is waited for while the healthy run goes on', async () => {
  const { input, output, notices, begin, flows, fence, job } = await healthy(await postgres.newState());
  const [target, before] = [await ownServer(), await fence()];
  await target.kill();
  const sink = writeRedis({ url: target.url, write: (_, to) => to.incrBy('rows', 1) });
  const second = begin(copying(readLines(input), writeJsonl(output), (rows) => rows.sink('more', sink)));
  await until(() => notices.some((text) => /Retrying: The sink "more" is unreachable/.test(text)));
  await flows();
  expect(await fence()).toBe(before);
  await target.restart();
  await second;
  await expect(job.done).rejects.toMatchObject({ code: 'SUPERSEDED' });
});

test('a submission to Storm proves itself too, but not what only the Supervisors may see', async () => {
  const state = await postgres.newState();
  const { dir, input, output, flows, fence, job } = await healthy(state);
  const before = await fence();
  const notices: string[] = [];
  const submit = (program: any, options = {}) =>
    planSubmission(program, { state }).takeState((text) => notices.push(text), options);
  const wrong = copying(readLines(input), writeJsonl(join(input, 'out')));
  await expect(submit(wrong)).rejects.toThrow('not a folder');
  await flows();
  expect(await fence()).toBe(before);
  const plain = (rows: any) => rows.sink('plain', defineSink({ write() {} }));
  await submit(copying(readLines(join(dir, 'elsewhere.txt')), writeJsonl(output), plain));
  await expect(job.done).rejects.toMatchObject({ code: 'SUPERSEDED' });
  expect(notices.join('\n')).toMatch(/"in" is not proved.*\nNot checked .*"plain"/);
  const taken = await fence();
  await submit(wrong, { check: false });
  expect(await fence()).toBeGreaterThan(taken);
});

const base = { pipeline: 'p', name: 'out', notice() {} };
const sinkContext = (txid: number, mark?: unknown): any => ({
  ...{ ...base, lineage: 'a', mark, committedTxid: async () => txid },
  recordOnDelivery() {},
});

test('writePostgres proves its table, key, rights and txid, creates nothing, and stays open', async () => {
  const options = await newTable();
  const { schema } = options;
  const sink = writePostgres<object>(options);
  onTestFinished(() => sink.close!());
  await sink.check!(sinkContext(0));
  expect(await postgres.query(`SELECT tablename FROM pg_tables WHERE schemaname = '${schema}'`)).toEqual([
    { tablename: 't' },
  ]);
  await expect(writePostgres({ ...options, key: ['n'] }).check!(sinkContext(0))).rejects.toThrow(
    'unique index',
  );
  await postgres.query(`CREATE ROLE guest LOGIN PASSWORD 'guest';
    GRANT USAGE ON SCHEMA ${schema} TO guest; GRANT INSERT ON ${schema}.t TO guest`);
  const guest = writePostgres({ ...options, url: options.url.replace(/\/\/.*@/, '//guest:guest@') });
  await expect(guest.check!(sinkContext(0))).rejects.toThrow('cannot keep its txids');

  await sink.open!(sinkContext(0));
  await sink.write([{ n: 1 }], { lineage: 'a', txid: 5 }, sinkContext(5));
  await expect(sink.check!(sinkContext(4))).rejects.toMatchObject({ code: 'STATE_BEHIND' });
  await sink.write([{ n: 2 }], { lineage: 'a', txid: 6 }, sinkContext(6));
  expect(await postgres.query(`SELECT n FROM ${schema}.t ORDER BY n`)).toEqual([{ n: 1 }, { n: 2 }]);
});

test('writeRedis proves its txid, and writes nothing', async () => {
  const txidKey = redis.newKey();
  const sink = writeRedis({ url: redis.url, txidKey, write() {} });
  onTestFinished(() => sink.close!());
  await sink.check!(sinkContext(0));
  expect(await redis.send('EXISTS', txidKey)).toBe(0);
  await sink.write([1], { lineage: 'a', txid: 5 }, sinkContext(5));
  await sink.check!(sinkContext(5, { lineage: 'a', txid: 4 }));
  await expect(sink.check!(sinkContext(4))).rejects.toMatchObject({ code: 'STATE_BEHIND' });
  await expect(sink.check!(sinkContext(6, { lineage: 'a', txid: 6 }))).rejects.toThrow('has lost writes');
});

test('readRedisStream proves its key and its position, and waits for what a run would', async () => {
  const stream = redis.newKey();
  const source = readRedisStream({ url: redis.url, stream });
  onTestFinished(() => source.close!());
  const check = (more = {}) => source.check!({ ...base, follow: false, positions: new Map(), ...more });
  await expect(check()).rejects.toMatchObject({ code: 'INPUT_MISSING' });
  await check({ follow: true });
  for (const id of ['1-0', '2-0', '3-0']) await redis.send('XADD', stream, id, 'n', 1);
  const { position } = await source.read(stream, undefined, 1, { ...base, follow: false, hint: undefined });
  const positions = new Map([[stream, position]]);
  await check({ positions });
  await redis.send('XTRIM', stream, 'MAXLEN', 1);
  await expect(check({ positions })).rejects.toMatchObject({ code: 'INPUT_LOST' });
  await redis.send('SET', stream, 'text');
  await expect(check({ follow: true })).rejects.toThrow('holds a string');
});
