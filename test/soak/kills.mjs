// One round: the built command is killed with SIGKILL again and again, and then its results are recomputed.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../../dist/testing/simulator/random.js';
import { openSqliteReader } from '../../dist/stores/sqlite/open.js';

const bin = join(import.meta.dirname, '..', '..', 'dist', 'bin.js');
const program = join(import.meta.dirname, 'ledger.mjs');
const [FILES, ROWS_PER_FILE, KILLS_MAX] = [3, 4000, 25];

const parse = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

function expected(files) {
  const [balances, windows, late] = [new Map(), new Map(), []];
  for (const payments of files) {
    let highest = -Infinity;
    for (const { id, account, cents, time } of payments) {
      balances.set(account, (balances.get(account) ?? 0) + cents);
      const window = `${account % 7} ${Math.floor(time / 500) * 500}`;
      if (time < highest - 50) late.push(id);
      else windows.set(window, (windows.get(window) ?? 0) + 1);
      highest = Math.max(highest, time);
    }
  }
  return { ids: files.flat().map(({ id }) => id), balances: [...balances], windows: [...windows], late };
}

/** Gives the number of kills that struck a live run. Throws if any result is wrong, and then keeps the files. */
export async function killRound(seed) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  const dir = mkdtempSync(join(tmpdir(), 'leister-soak-'));
  const state = join(dir, 'state.db');
  const files = Array.from({ length: FILES }, (_, file) =>
    Array.from({ length: ROWS_PER_FILE }, (_, i) => {
      return {
        id: file * ROWS_PER_FILE + i,
        account: below(300),
        cents: below(10_000),
        time: i * 3 + below(70),
      };
    }),
  );
  files.forEach((rows, file) => {
    writeFileSync(join(dir, `in-${file}.jsonl`), rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  });

  let kills = 0;
  for (let isDone = false; !isDone;) {
    const mayKill = kills < KILLS_MAX;
    const options = ['--workers', 1 + below(3), '--batch-size', mayKill ? 1 + below(30) : 500, '--drain'];
    const args = [bin, 'run', program, '--state', state, '--arg', `dir=${dir}`, ...options.map(String)];
    const before = await txidOf(state);
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] });
    let stderr = '';
    child.stderr.on('data', (text) => (stderr += text));
    const closed = once(child, 'close');
    if (mayKill) {
      while (child.exitCode === null && (await txidOf(state)) === before) await sleep(20);
      await sleep(below(40));
      child.kill('SIGKILL');
    }
    const [code, signal] = await closed;
    isDone = signal !== 'SIGKILL';
    if (isDone) assert.equal(code, 0, `Seed ${seed}, files in ${dir}: ${stderr}`);
    else kills++;
  }

  const ask = (...args) =>
    parse(
      execFileSync(process.execPath, [bin, ...args, '--state', state, '--format', 'jsonl'], {
        stdio: 'pipe',
      }).toString(),
    );
  const written = (name) => parse(readFileSync(join(dir, name), 'utf8'));
  const found = {
    ids: written('ids.jsonl'),
    balances: ask('query', 'balances').map(({ key, value }) => [key, value]),
    windows: written('report.jsonl').map(({ key, start, value }) => [`${key} ${start}`, value]),
    late: ask('dead-letters').map(({ row }) => row.id),
  };
  for (const [name, rows] of Object.entries(expected(files))) {
    assert.deepEqual(sorted(found[name]), sorted(rows), `Wrong ${name} with seed ${seed}; files in ${dir}`);
  }
  rmSync(dir, { recursive: true });
  return kills;
}

async function txidOf(state) {
  let reader;
  try {
    reader = openSqliteReader(state);
    return (await reader.head()).txid;
  } catch (error) {
    if (error.code === 'NO_STATE') return 0;
    throw error;
  } finally {
    await reader?.close();
  }
}
