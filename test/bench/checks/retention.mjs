// What retained pushes cost in space and memory: the state's size while rows expire as fast as they come, and the
// peak memory while a large archive is written and then read again by a reset.
// Usage: node test/bench/checks/retention.mjs [SCALE]
import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, pushSource, start, sum } from 'leister';
import { inWorkDir } from '../harness/places.mjs';

const scale = Number(process.argv[2] ?? 1);
const PUSH_ROWS = 1000;
const rows = Array.from({ length: PUSH_ROWS }, (_, i) => ({
  user: i,
  amount: 1,
  note: String(i).padEnd(200, '.'),
}));
const megabytes = (bytes) => Math.round(bytes / 2 ** 20);
const pushedMb = (pushes) => megabytes(pushes * JSON.stringify(rows).length);

function ledger(state, retain) {
  const payments = pushSource({ retain });
  const program = pipeline('retention', (p) => {
    p.source('payments', payments)
      .groupBy(() => 'all')
      .persistentAggregate(
        'total',
        sum((payment) => payment.amount),
      );
  });
  return { payments, begin: (options) => start(program, { state, onNotice() {}, ...options }) };
}

async function expiring(state, pushes) {
  const { payments, begin } = ledger(state, '2s');
  const job = await begin({ follow: true });
  const fileMb = [];
  for (let push = 1; push <= pushes; push++) {
    await Promise.all([payments.push(rows), sleep(20)]);
    if (push % Math.ceil(pushes / 4) === 0) fileMb.push(megabytes(statSync(state).size));
  }
  await job.stop();
  return { pushedMb: pushedMb(pushes), fileMb };
}

async function kept(state, pushes) {
  const { payments, begin } = ledger(state, 'forever');
  const job = await begin({ follow: true });
  for (let push = 0; push < pushes; push++) await payments.push(rows);
  await job.stop();
  const again = await begin({ reset: ['payments', 'total'] });
  await again.done;
  assert.equal(await again.get('total', 'all'), pushes * PUSH_ROWS);
  return { pushedMb: pushedMb(pushes), fileMb: megabytes(statSync(state).size) };
}

await inWorkDir(async (work) => {
  const figures = {
    expiring: await expiring(join(work, 'expiring.db'), Math.ceil(1500 * scale)),
    kept: await kept(join(work, 'kept.db'), Math.ceil(4000 * scale)),
  };
  console.log(JSON.stringify({ ...figures, peakMb: megabytes(1024 * process.resourceUsage().maxRSS) }));
});
