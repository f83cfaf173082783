// One spout, a bolt for each grouping, and on the main thread a bolt that records who got what.
import { threadId } from 'node:worker_threads';
import { TopologyBuilder } from 'leister/core';

const builder = new TopologyBuilder();
builder.setSpout('numbers', () => ({
  outputs: { default: ['n', 'key', 'thread'], picked: { fields: ['n'], direct: true } },
  open(context, collector) {
    Object.assign(this, { context, collector, n: 0 });
  },
  nextTuple() {
    const n = this.n++;
    if (n >= this.context.config.count) return;
    // Half the tuples share a key, which is an object whose fields come in either order.
    const id = n % 2 === 0 ? 'hot' : n % 50;
    const key = n % 4 < 2 ? { id, kind: 'key' } : { kind: 'key', id };
    this.collector.emit({ n, key, thread: threadId }, { messageId: n });
    this.collector.emit(
      { n },
      { stream: 'picked', task: this.context.tasksOf('direct')[n % 3], messageId: n },
    );
  },
}));

const subscriptions = {
  shuffle: (bolt) => bolt.shuffleGrouping('numbers'),
  fields: (bolt) => bolt.fieldsGrouping('numbers', ['key']),
  partialKey: (bolt) => bolt.partialKeyGrouping('numbers', ['key']),
  all: (bolt) => bolt.allGrouping('numbers'),
  global: (bolt) => bolt.globalGrouping('numbers'),
  none: (bolt) => bolt.noneGrouping('numbers'),
  direct: (bolt) => bolt.directGrouping('numbers', 'picked'),
  local: (bolt) => bolt.localOrShuffleGrouping('numbers'),
  noneLocal: (bolt) => bolt.localOrShuffleGrouping('numbers').pinToMainThread(),
  custom: (bolt) =>
    bolt.customGrouping('numbers', () => ({
      prepare(context, targets) {
        this.targets = targets;
      },
      chooseTasks(taskId, { n }) {
        return this.targets.slice(0, n % 3);
      },
    })),
};
const record = builder
  .setBasicBolt('record', () => ({
    prepare(context) {
      this.records = globalThis[context.config.records];
    },
    execute({ sourceComponent, values }) {
      (this.records[sourceComponent] ??= []).push(values);
    },
  }))
  .pinToMainThread();
for (const [id, subscribe] of Object.entries(subscriptions)) {
  const witness = () => ({
    outputs: { default: ['n', 'task', 'on'] },
    prepare(context) {
      this.task = context.taskIndex;
    },
    execute({ values }, collector) {
      collector.emit({ ...values, task: this.task, on: threadId });
    },
  });
  subscribe(builder.setBasicBolt(id, witness, 4));
  record.globalGrouping(id);
}
export default builder.createTopology();
