// While pgbench writes, the real command and the server are killed. FULL=1 runs it at full length.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { expectSame, FULL, workspace } from '../../../e2e/workspace.ts';
import { collect } from '../../../stores/support.ts';
import { until } from '../../../support/cli.ts';
import { parseJsonl } from '../../../support/files.ts';
import { watch } from '../../store-suite.ts';
import { newDatabase, useServer } from './support.ts';

const server = useServer();
const KINDS = ['accounts', 'tellers', 'branches'];
/** Of each of the two. */
const KILLS = FULL ? 20 : 3;

test.each(['SQLite', 'the same server'])(
  'the sums of three tables agree at every commit, with the state in %s',
  { timeout: 1_800_000 },
  async (store) => {
    const { url, sql, slots } = await newDatabase(server, 'SELECT');
    const pgbench = join(server.bin, 'pgbench');
    execFileSync(pgbench, ['--initialize', '--quiet', url], { stdio: 'pipe' });
    const w = workspace();
    const state = store === 'SQLite' ? w.path('s.db') : await server.newState();
    const args = ['run', join(import.meta.dirname, 'balances.mjs'), '--arg', `db=${url}`, '--state', state];
    const view = watch(state);

    function write() {
      const child = spawn(pgbench, ['--no-vacuum', '--client=3', '--rate=300', '--time=3600', url], {
        stdio: 'ignore',
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      const exited = once(child, 'exit');
      return () => (child.kill('SIGKILL'), exited);
    }
    const follow = (round: number) =>
      w.launch(
        ...args,
        '--follow',
        '--workers',
        `${1 + (round % 2)}`,
        ...(round % 3 === 2 ? ['--batch-size', '2'] : []),
      );

    /** Waits until the view has shown so many new sums, each of them three times. */
    let last;
    async function seeSums(run, count: number) {
      await until(async () => {
        expect(run.child.exitCode, run.output.stderr).toBeNull();
        const [row] = await view
          .open()
          .then((reader) => collect(reader.query('three-sums')))
          .catch(() => []);
        if (!row) return false;
        const { left, right } = JSON.parse(row.value);
        expect(left).toEqual({ left: right, right });
        if (right !== last) count--;
        last = right;
        return count === 0;
      }, 200_000);
    }

    let stopWriting = write();
    // The first kill falls into the first copy.
    let run = follow(0);
    await until(async () => (await slots())[0]?.confirmed_flush_lsn);
    for (let round = 1; round <= KILLS; round++) {
      run.child.kill('SIGKILL');
      await run.exited;
      run = follow(round);
      await seeSums(run, 3);
      await sleep(Math.random() * 200);
      await server.kill();
      await stopWriting();
      await server.restart();
      stopWriting = write();
      await seeSums(run, 3);
      await sleep(Math.random() * 200);
    }
    run.child.kill('SIGKILL');
    await Promise.all([run.exited, stopWriting()]);
    await until(
      async () => (await sql(`SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'`)).length === 0,
    );
    await w.ok(...args);

    const changes = parseJsonl(readFileSync(w.path('sums.jsonl'), 'utf8'));
    expect(changes.length).toBeGreaterThan(4 * KILLS);
    changes.forEach(({ before, after }, i) => {
      expect(after).toEqual([expect.any(Number), after[0], after[0]]);
      expect(before).toEqual(changes[i - 1]?.after ?? null);
    });
    const [{ total }] = await sql('SELECT sum(delta)::int AS total FROM pgbench_history');
    expect(changes.at(-1).after).toEqual([total, total, total]);
    for (const kind of KINDS) {
      const rows = await sql(`SELECT ${kind[0]}id AS id, ${kind[0]}balance AS balance FROM pgbench_${kind}`);
      const held = await w.rows('query', kind, '--state', state);
      expectSame(
        new Map(held.map(({ key, value }) => [key, value])),
        new Map(rows.map(({ id, balance }) => [id, balance])),
      );
    }
    expect(await slots()).toHaveLength(1);
  },
);
