import { copyFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { workspace } from '../../e2e/workspace.ts';
import { until } from '../../support/cli.ts';
import { payments, runPayments } from './payments.ts';
import { ownServer } from './support.ts';

const KILLS = Number(process.env.KILLS ?? 4);

test.for(['SQLite', 'Redis'])(
  `streams to an aggregate to Redis, with state in %s, are exact after ${KILLS} kills and as many of the server`,
  { timeout: 300_000 + KILLS * 20_000 },
  async (store) => {
    const server = await ownServer();
    const input = payments(server);
    const w = workspace();
    const state = store === 'Redis' ? server.url : 's.db';
    const delaysMs = fc.sample(fc.noBias(fc.nat(15)), { numRuns: KILLS, seed: 1 });
    for (const [i, delayMs] of delaysMs.entries()) {
      await input.add(1000);
      const run = w.launch(
        ...runPayments(server.url, state, '--batch-size', '2', '--workers', i % 3 === 2 ? '2' : '1'),
      );
      for (const kill of [server.restart, () => run.child.kill('SIGKILL')]) {
        const before = await input.delivered();
        await until(async () => run.child.exitCode !== null || (await input.delivered()) > before);
        await sleep(delayMs);
        await kill();
      }
      const { signal, stderr } = await run.exited;
      expect(signal, stderr).toBe('SIGKILL');
      expect(stderr).not.toMatch(/WARNING|hunter2/);
    }
    expect(await input.delivered()).toBeLessThan(input.all.length);
    await w.ok(...runPayments(server.url, state));
    await input.expectExact();
  },
);

test('a server that goes back in time stops the run, and the next run ends exact', async () => {
  const server = await ownServer({ appendonly: 'no' });
  const input = payments(server);
  const w = workspace();
  await input.add(3000);
  const run = w.launch(...runPayments(server.url, server.url, '--batch-size', '2', '--follow'));
  await until(async () => (await input.delivered()) > 0);
  await server.send('SAVE');
  const saved = await input.delivered();
  await until(async () => (await input.delivered()) > saved + 40);
  await server.restart();
  const { code, stderr } = await run.exited;
  expect(stderr).toMatch(/can lose commits when it crashes\. Set appendonly yes\./);
  expect(stderr).toMatch(/has gone back to older data, at txid \d+, though this run had seen txid \d+/);
  expect(code).toBe(1);
  // The state and the sinks' keys went back together.
  await w.ok(...runPayments(server.url, server.url));
  await input.expectExact();
});

test('an older copy of the state is refused by a sink that has seen more', async () => {
  const server = await ownServer();
  const input = payments(server);
  const w = workspace();
  await input.add(10);
  await w.ok(...runPayments(server.url, 's.db'));
  copyFileSync(w.path('s.db'), w.path('backup.db'));
  await input.add(10);
  await w.ok(...runPayments(server.url, 's.db'));
  await input.add(10);
  await w.fails(
    1,
    /holds rows up to txid 2, but the state ends at txid 1/,
    ...runPayments(server.url, 'backup.db'),
  );
  expect(await input.delivered()).toBe(20);
});
