// Sends five untracked tuples to a bolt that never finishes the first.
import { once } from 'node:events';
import { TopologyBuilder } from 'leister/core';

const builder = new TopologyBuilder();
builder.setSpout('numbers', () => ({
  outputs: { default: ['n'] },
  open(_, collector) {
    for (let n = 0; n < 5; n++) collector.emit({ n });
  },
  nextTuple() {},
}));
builder
  .setBolt('stalled', () => ({
    prepare({ signal }) {
      this.stopped = once(signal, 'abort');
    },
    execute() {
      return this.stopped;
    },
  }))
  .shuffleGrouping('numbers');
export default builder.createTopology();
