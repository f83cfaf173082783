// An endless, untracked spout and a bolt that blocks its thread. Run directly, it prints the heap of the
// bolt's thread, and how far the spout is ahead, after every two thousand tuples.
import { isMainThread } from 'node:worker_threads';
import { LocalCluster, TopologyBuilder } from 'leister/core';

const builder = new TopologyBuilder();
builder
  .setSpout('flood', () => ({
    outputs: { default: ['load'] },
    open({ config }, collector) {
      Object.assign(this, { sent: config.sent, collector });
    },
    nextTuple() {
      this.collector.emit({ load: new Array(500).fill(Atomics.add(this.sent, 0, 1) + 0.5) });
    },
  }))
  .pinToMainThread();
builder
  .setBasicBolt('slow', () => ({
    executed: 0,
    prepare({ config }) {
      this.sent = config.sent;
    },
    execute() {
      if (++this.executed % 20 === 0) Atomics.wait(this.sent, 1, 0, 1);
      if (this.executed % 2000 !== 0) return;
      globalThis.gc();
      console.log(
        JSON.stringify({ heap: process.memoryUsage().heapUsed, ahead: this.sent[0] - this.executed }),
      );
    },
  }))
  .shuffleGrouping('flood');
export default builder.createTopology();

async function main() {
  const sent = new Int32Array(new SharedArrayBuffer(8));
  const cluster = new LocalCluster();
  await cluster.submitTopology('flood', { sent }, new URL(import.meta.url));
  while (sent[0] < 12_500) await new Promise((resolve) => setTimeout(resolve, 10));
  await cluster.shutdown();
}

if (isMainThread) void main();
