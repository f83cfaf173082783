// A spout that never runs dry, before a bolt that takes 5 ms a tuple and fails every hundredth.
import { setTimeout as sleep } from 'node:timers/promises';
import { TopologyBuilder } from 'leister/core';

const builder = new TopologyBuilder();
builder.setSpout('clicks', () => ({
  outputs: { default: ['id', 'page'] },
  next: 0,
  open(context, collector) {
    this.collector = collector;
    context.registerMetric('answer', () => 42);
  },
  nextTuple() {
    const id = this.next++;
    this.collector.emit({ id, page: `/page/${id % 5}` }, { messageId: id });
  },
}));
builder
  .setBolt('lookup', () => ({
    outputs: { default: ['page'] },
    async execute(tuple, collector) {
      await sleep(5);
      if (tuple.values.id % 100 === 0) {
        collector.reportError(new Error('<b>no such visitor</b>'));
        return collector.fail(tuple);
      }
      collector.emit({ page: tuple.values.page }, { anchors: [tuple] });
      collector.ack(tuple);
    },
  }))
  .shuffleGrouping('clicks');
builder
  .setStatefulBolt(
    'views',
    () => ({
      initState(state) {
        this.state = state;
      },
      execute(tuple, collector) {
        this.state.set(tuple.values.page, (this.state.get(tuple.values.page) ?? 0) + 1);
        collector.ack(tuple);
      },
    }),
    2,
  )
  .fieldsGrouping('lookup', ['page']);

export default builder.createTopology({
  'topology.max.spout.pending': 100,
  'topology.state.checkpoint.interval.ms': 100,
});
