// State far larger than the heap, and a watermark that closes every window at once. Each runs with the heap capped
// at 256 MB, and every result is checked.
// Usage, after `npm run build`: node test/bench/scale.mjs [--keys N] [--windows N] [--only keys|windows]
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { count, defineSink, defineSource, openState, pipeline, start, sum, tumbling } from 'leister';

const HEAP_MB = 256;
const HOUR_MS = 3_600_000;
/** A batch fires at most this many windows, and one more for each row that it read. */
const FIRED_MAX = 50_000;

const { values: options } = parseArgs({
  options: {
    keys: { type: 'string', default: '5000000' },
    windows: { type: 'string', default: '1000000' },
    only: { type: 'string' },
    state: { type: 'string' },
  },
});

/** The rows `rowAt(0)` to `rowAt(length - 1)`. The position of each commit is added to `commits`. */
const generated = (length, rowAt, commits = new Set()) =>
  defineSource({
    partitions: () => ['all'],
    committed: (_, position) => void commits.add(position),
    read(_, position = 0, limit) {
      const rows = Array.from({ length: Math.min(limit, length - position) }, (_, i) => rowAt(position + i));
      return { rows, position: position + rows.length };
    },
  });

const figure = (n) => n.toLocaleString('en-US');

async function run(state, build) {
  const startMs = performance.now();
  const { txid } = await (await start(pipeline('scale', build), { state })).done;
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  const peakMib = (process.resourceUsage().maxRSS / 1024).toFixed(0);
  const fileMib = (statSync(state).size / 2 ** 20).toFixed(0);
  return `${seconds} s, ${txid} batches, peak resident ${peakMib} MiB, state file ${fileMib} MiB`;
}

const jobs = {
  /** Every key gets a row, in scattered order. Then the first tenth, long out of the cache, get a second. */
  async keys(state, keys) {
    const again = Math.floor(keys / 10);
    // A prime above any number of keys, so that the walk visits each once.
    const userAt = (i) => Number((BigInt(i) * 2_147_483_647n) % BigInt(keys));
    const rowAt = (i) => ({ user: `user-${userAt(i)}`, amount: userAt(i) % 1000 });
    const figures = await run(state, (p) => {
      p.source('payments', generated(keys + again, rowAt))
        .groupBy((payment) => payment.user)
        .persistentAggregate('totals', { payments: count(), amount: sum((payment) => payment.amount) });
    });

    const due = new Uint8Array(keys).fill(1);
    for (let i = 0; i < again; i++) due[userAt(i)] = 2;
    const saved = openState(state);
    for await (const { key, value } of saved.entries('totals')) {
      const user = Number(key.slice('user-'.length));
      assert(
        due[user] > 0 && value.payments === due[user] && value.amount === due[user] * (user % 1000),
        key,
      );
      due[user] = 0;
    }
    await saved.close();
    assert(!due.some(Boolean), 'Keys are missing.');
    console.log(`${figure(keys)} keys, ${figure(keys + again)} rows: ${figures}; every total right`);
  },

  /** Each device opens a window in the first hour. One row of the second hour closes them all. */
  async windows(state, devices) {
    const rowAt = (i) => ({ device: i, time: i < devices ? i % HOUR_MS : HOUR_MS, reading: i % 97 });
    const fired = new Uint8Array(devices);
    const sizes = [];
    const commits = new Set([0]);
    const check = defineSink({
      write(rows) {
        sizes.push(rows.length);
        for (const { key, start, end, value } of rows) {
          assert(start === 0 && end === HOUR_MS && value === key % 97 && fired[key]++ === 0, `Window ${key}`);
        }
      },
    });
    const figures = await run(state, (p) => {
      p.source('readings', generated(devices + 1, rowAt, commits))
        .eventTime((row) => row.time, { lag: '0s' })
        .groupBy((row) => row.device)
        .window(tumbling('1h'))
        .aggregate(
          'hourly',
          sum((row) => row.reading),
        )
        .sink('check', check);
    });

    assert(fired.every(Boolean), 'Windows are missing.');
    const saved = openState(state);
    for await (const { key } of saved.entries('hourly'))
      assert.equal(key, devices, 'A fired window is kept.');
    await saved.close();
    const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
    console.log(`${figure(devices)} windows closing at once: ${figures}; every window right, once`);
    console.log(`  fired in ${sizes.length} batches of ${figure(least)} to ${figure(most)} windows`);
    // Only the first of these batches read anything: the end of the input.
    const lastRead = devices + 1 - Math.max(...[...commits].filter((position) => position <= devices));
    const bounded = sizes.every((size, i) => size <= FIRED_MAX + (i === 0 ? lastRead : 0));
    assert(bounded, `A batch fired too many windows: ${sizes.join(', ')}.`);
  },
};

if (options.state) {
  await jobs[options.only](options.state, Number(options[options.only]));
} else {
  console.log(`Heap capped at ${HEAP_MB} MB`);
  // Each job has a process of its own, for the cap and for its own peak.
  for (const name of options.only ? [options.only] : Object.keys(jobs)) {
    const dir = mkdtempSync(join(tmpdir(), 'leister-scale-'));
    const args = [...process.argv.slice(1), '--only', name, '--state', join(dir, 's.db')];
    const { status } = spawnSync(process.execPath, [`--max-old-space-size=${HEAP_MB}`, ...args], {
      stdio: 'inherit',
    });
    rmSync(dir, { recursive: true, force: true });
    if (status !== 0) process.exitCode = 1;
  }
}
