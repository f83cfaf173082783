// Orders go by a fields grouping to `route`, and from there by a direct one to `total`.
import { renameSync, writeFileSync } from 'node:fs';
import { FailedError, TopologyBuilder } from 'leister/core';

const ORDERS = 600;
const builder = new TopologyBuilder();

builder
  .setSpout('orders', () => ({
    outputs: { default: ['id', 'attempt', 'customer', 'cents'], warm: [] },
    open(context, collector) {
      Object.assign(this, {
        collector,
        path: context.config['test.journal'],
        journal: [],
        acked: 0,
        warmMs: 0,
      });
    },
    nextTuple() {
      // Storm drops what is sent before its workers are connected, so the orders wait for one tree to come back.
      if (this.warm)
        return this.journal.length < ORDERS && this.send(this.journal.push({ verdicts: [] }) - 1);
      if (Date.now() < this.warmMs) return;
      this.warmMs = Date.now() + 500;
      this.collector.emit({}, { stream: 'warm', messageId: 'warm' });
    },
    send(id) {
      const entry = this.journal[id];
      const order = { id, attempt: entry.verdicts.length + 1, customer: `c${id % 13}`, cents: BigInt(id) };
      entry.tasks = this.collector.emit(order, { messageId: id });
    },
    ack(id) {
      if (id === 'warm') return (this.warm = true);
      this.journal[id].verdicts.push('ack');
      if (++this.acked < ORDERS) return;
      writeFileSync(`${this.path}.new`, JSON.stringify(this.journal));
      renameSync(`${this.path}.new`, this.path);
    },
    fail(id) {
      if (id === 'warm') return;
      this.journal[id].verdicts.push('fail');
      this.send(id);
    },
  }))
  .setMaxSpoutPending(200);

builder
  .setBasicBolt(
    'route',
    () => ({
      outputs: { default: { fields: ['id', 'attempt', 'customer', 'cents', 'via'], direct: true }, warm: [] },
      prepare(context) {
        this.context = context;
      },
      execute({ stream, values }, collector) {
        if (stream === 'warm') return collector.emit({}, { stream });
        if (values.id % 7 === 0 && values.attempt === 1) throw new FailedError();
        const task = this.context.tasksOf('total')[values.id % 2];
        collector.emit({ ...values, via: this.context.taskId }, { task });
      },
    }),
    2,
  )
  .fieldsGrouping('orders', ['customer'])
  .allGrouping('orders', 'warm');

builder
  .setStatefulBolt(
    'total',
    () => ({
      prepare(context) {
        this.index = context.taskIndex;
      },
      initState(state) {
        this.state = state;
      },
      execute(tuple, collector) {
        const { id, attempt, customer, cents, via } = tuple.values;
        if (id % 5 === 0 && attempt <= 2) return collector.fail(tuple);
        // Never answered, so it times out.
        if (id === 1 && attempt === 1) return;
        const key = [customer, via, this.index];
        if (tuple.stream !== 'warm') this.state.set(key, Number(BigInt(this.state.get(key, 0)) + cents));
        collector.ack(tuple);
      },
    }),
    2,
  )
  .directGrouping('route')
  .allGrouping('route', 'warm');

export default builder.createTopology({
  'topology.message.timeout.secs': 20,
  'topology.state.checkpoint.interval.ms': 200,
  // Small, so that senders wait for credit many times.
  'topology.executor.receive.buffer.size': 16,
});
