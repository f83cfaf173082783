// What 1,000 watchers of one state cost, when one of them has stopped reading. Every other copy is checked at the end.
// Then what a commit of one key costs a watch of a large state, on the job and from outside it.
// Usage: node test/bench/checks/watchers.mjs [SCALE]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { openState, pipeline, pushSource, start, sum } from 'leister';
import { inWorkDir } from '../harness/places.mjs';

const scale = Number(process.argv[2] ?? 1);
const scaled = (number, least) => Math.max(least, Math.round(number * scale));
const [WATCHERS, KEYS, COMMITS, ROWS] = [scaled(1000, 10), scaled(10_000, 100), scaled(1000, 20), 100];
const ACCOUNTS = 100;

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');
function heapMiB() {
  gc();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

async function cpuMsOf(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const rows = pushSource({ maxWaiting: 20 * KEYS });
const program = pipeline('watched', (p) => {
  p.source('rows', rows)
    .groupBy((row) => [row.key % ACCOUNTS, row.key])
    .persistentAggregate(
      'totals',
      sum((row) => row.amount),
    );
});

const totals = new Float64Array(KEYS);
function push(keys, amount) {
  for (const key of keys) totals[key] += amount;
  return rows.push(keys.map((key) => ({ key, amount })));
}

/** A tenth watch the whole state, and the others an account's prefix. Their copies lie outside the heap. */
function watcher(job, place) {
  const account = place % 10 === 0 ? undefined : place % ACCOUNTS;
  const copy = new Float64Array(KEYS);
  const own = { changes: 0, isWhole: false };
  own.ended = (async () => {
    const options = account === undefined ? {} : { prefix: [account] };
    for await (const { key, value, last } of job.watch('totals', options)) {
      copy[key[1]] = value;
      own.changes++;
      own.isWhole ||= last;
    }
    const isOwn = (key) => account === undefined || key % ACCOUNTS === account;
    assert.ok(totals.every((total, key) => copy[key] === (isOwn(key) ? total : 0)));
  })();
  return own;
}

async function measure(work) {
  const job = await start(program, { state: join(work, 'state.db'), follow: true });
  await push([...totals.keys()], 1);
  const beforeMiB = heapMiB();
  const stuck = job.watch('totals')[Symbol.asyncIterator]();
  await stuck.next();
  const watchers = Array.from({ length: WATCHERS - 1 }, (_, place) => watcher(job, place));
  while (!watchers.every(({ isWhole }) => isWhole)) await sleep(10);
  // V8 first has to finish shrinking its heap.
  await sleep(scaled(30_000, 100));
  const idleMs = scaled(10_000, 100);
  const idlePercent = (100 * (await cpuMsOf(() => sleep(idleMs)))) / idleMs;

  const samples = [];
  for (let commit = 1; commit <= COMMITS; commit++) {
    await push(
      Array.from({ length: ROWS }, (_, i) => ((commit * ROWS + i) * 7919) % KEYS),
      commit,
    );
    if (commit % Math.floor(COMMITS / 20) === 0) samples.push(heapMiB() - beforeMiB);
  }
  await job.stop();
  await Promise.all(watchers.map(({ ended }) => ended));
  await stuck.return();
  return {
    watchers: WATCHERS,
    keys: KEYS,
    commits: COMMITS,
    changes: watchers.reduce((all, { changes }) => all + changes, 0),
    firstHalfMiB: Math.max(...samples.slice(0, samples.length / 2)),
    addedMiB: Math.max(...samples),
    idlePercent,
  };
}

async function measureCommits(work) {
  const [state, largeKeys] = [join(work, 'state.db'), 20 * KEYS];
  const loading = await start(program, { state, follow: true });
  await rows.push(Array.from({ length: largeKeys }, (_, key) => ({ key, amount: 1 })));
  await loading.stop();
  const job = await start(program, { state, follow: true });
  let total = 1;
  async function perCommit(reads, commits) {
    const changes = reads?.watch('totals')[Symbol.asyncIterator]();
    while (changes && !(await changes.next()).value.last);
    gc();
    const cpuMs = await cpuMsOf(async () => {
      for (let i = 0; i < commits; i++) {
        await rows.push([{ key: 0, amount: 1 }]);
        total++;
        if (changes) assert.equal((await changes.next()).value.value, total);
      }
    });
    await changes?.return();
    return cpuMs / commits;
  }
  // A round to warm up.
  await perCommit(job, scaled(300, 2));
  const unwatchedMs = await perCommit(undefined, scaled(300, 2));
  const onJobMs = await perCommit(job, scaled(300, 2));
  const outsideMs = await perCommit(openState(state), scaled(5, 2));
  await job.stop();
  return { largeKeys, unwatchedMs, onJobMs, outsideMs };
}

console.log(JSON.stringify({ ...(await inWorkDir(measure)), ...(await inWorkDir(measureCommits)) }));
