import { execSync } from 'node:child_process';
import { readFileSync, writeSync } from 'node:fs';
import { TopologyBuilder } from '../../../dist/core.js';

if (process.argv[1].endsWith('task.mjs')) console.log('loading\nend');

const builder = new TopologyBuilder();
builder.setSpout('spout', () => ({
  outputs: { default: ['order'] },
  open(context, collector) {
    this.collector = collector;
    this.orders = JSON.parse(readFileSync('orders.json', 'utf8'));
  },
  nextTuple() {
    const order = this.orders.shift();
    if (!order) return;
    if (order.hangs) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    const value = [-0, 1n, '\ud800', new Map([[1, Buffer.from('a')]]), 'x'.repeat(order.bytes ?? 0)];
    this.collector.emit({ order: { ...order, value } }, { messageId: order.id });
  },
  ack: (id) => console.log(`acked ${id}`),
  fail: (id) => console.log(`failed ${id}`),
}));
builder
  .setBolt('bolt', () => ({
    outputs: { default: ['order'] },
    execute(tuple, collector) {
      const { order } = tuple.values;
      if (order.throws) throw new Error('out of cheese');
      if (order.noisy) {
        console.log(order.value.slice(0, 4));
        writeSync(1, 'raw\nend\n');
        execSync('echo child; cat', { stdio: 'inherit' });
      }
      // Until the test has seen a heartbeat.
      if (order.blocks) execSync('until [ -e go ]; do sleep 0.05; done');
      collector.emit({ order }, { anchors: [tuple] });
      collector.ack(tuple);
      collector.ack(tuple);
      collector.fail(tuple);
    },
  }))
  .shuffleGrouping('spout');
builder.setBasicBolt('last', () => ({ execute() {} })).shuffleGrouping('bolt');

export default builder.createTopology({ 'topology.worker.max.restarts': 1 });
