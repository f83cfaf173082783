// Messages a second through a spout and two bolts in a row on one thread, with acking and without, each run
// in a new process. Also the size of the acker's table for each pending root.
// Usage: node test/bench/checks/acking.mjs [SCALE]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { LocalCluster, TopologyBuilder } from 'leister/core';
import { Acker } from '../../../dist/core/acker.js';
import { median } from '../harness/numbers.mjs';

const ROUNDS = 3;

async function messagesPerSecond(messages, acking) {
  let [sent, acked, received, total, startMs] = [0, 0, 0, 0, 0];
  let finish, fail;
  const finished = new Promise((resolve, reject) => ([finish, fail] = [resolve, reject]));

  const builder = new TopologyBuilder();
  builder.setSpout('numbers', () => ({
    outputs: { default: ['n'] },
    open(_, collector) {
      this.collector = collector;
    },
    nextTuple() {
      if (sent === 0) startMs = performance.now();
      if (sent < messages) this.collector.emit({ n: ++sent }, acking ? { messageId: sent } : undefined);
    },
    ack() {
      if (++acked === messages) finish();
    },
    fail: (id) => fail(new Error(`Message ${id} failed.`)),
  }));
  builder
    .setBolt('double', () => ({
      outputs: { default: ['n'] },
      execute(tuple, collector) {
        collector.emit({ n: 2 * tuple.values.n }, { anchors: [tuple] });
        collector.ack(tuple);
      },
    }))
    .shuffleGrouping('numbers');
  builder
    .setBolt('add', () => ({
      execute(tuple, collector) {
        total += tuple.values.n;
        collector.ack(tuple);
        if (++received === messages && !acking) finish();
      },
    }))
    .shuffleGrouping('double');

  const cluster = new LocalCluster({ onFailure: fail });
  await cluster.submitTopology(
    'acking',
    acking ? {} : { 'topology.acker.executors': 0 },
    builder.createTopology(),
  );
  await finished;
  const seconds = (performance.now() - startMs) / 1000;
  await cluster.shutdown();
  assert.equal(total, messages * (messages + 1));
  return messages / seconds;
}

/** The most at any size from a thousand roots to a million, which is just after the table has grown. */
function bytesPerRoot() {
  const acker = new Acker(() => assert.fail('No tree is complete.'));
  let most = 0;
  for (let roots = 1; roots <= 1e6; roots++) {
    acker.init(Math.imul(roots, 0x2545f491), roots, 1, 1, 1);
    if (roots >= 1000) most = Math.max(most, acker.byteLength / roots);
  }
  assert.equal(acker.size, 1e6);
  return most;
}

const [scale = '1', mode] = process.argv.slice(2);
const messages = Math.ceil(2e6 * Number(scale));
if (mode) console.log(await messagesPerSecond(messages, mode === 'acked'));
else {
  const rates = { acked: [], unacked: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, list] of Object.entries(rates))
      list.push(
        Number(execFileSync(process.execPath, [import.meta.filename, scale, name], { encoding: 'utf8' })),
      );
  }
  const [ackedPerS, unackedPerS] = [median(rates.acked), median(rates.unacked)];
  console.log(JSON.stringify({ messages, ackedPerS, unackedPerS, bytesPerRoot: bytesPerRoot() }));
}
