// Numbers, through a relay that misbehaves on request, into a stateful tally. `config.shared` is an
// Int32Array on shared memory: the limit on numbers, the faults left, the next number, then a count of each.
import { TopologyBuilder } from 'leister/core';

const [LIMIT, FAULTS, NEXT, SEEN] = [0, 1, 2, 3];

const faults = {
  throw() {
    throw new TypeError('a bug in the relay');
  },
  loop() {
    for (;;);
  },
  exit: () => process.exit(3),
  timer: () => new Promise(() => setTimeout(faults.throw)),
};

const builder = new TopologyBuilder();
builder
  .setSpout('numbers', () => ({
    outputs: { default: ['n'] },
    failed: [],
    open({ config }, collector) {
      Object.assign(this, { config, collector });
    },
    nextTuple() {
      const { shared, untracked } = this.config;
      const n = this.failed.shift() ?? (shared[NEXT] < shared[LIMIT] ? shared[NEXT]++ : undefined);
      if (n !== undefined) this.collector.emit({ n }, untracked ? {} : { messageId: n });
    },
    fail(n) {
      this.failed.push(n);
    },
  }))
  .pinToMainThread();
builder
  .setBasicBolt('relay', () => ({
    outputs: { default: ['n', 'digit'] },
    prepare({ config }) {
      this.config = config;
    },
    execute({ values: { n } }, collector) {
      const { shared, fault } = this.config;
      if (n === 5 && Atomics.sub(shared, FAULTS, 1) > 0) return faults[fault]();
      collector.emit({ n, digit: n % 10 });
    },
  }))
  .setNumTasks(3)
  .shuffleGrouping('numbers');
builder
  .setStatefulBolt('tally', () => ({
    prepare({ config }) {
      this.shared = config.shared;
    },
    initState(state) {
      this.state = state;
    },
    execute(tuple, collector) {
      const { n, digit } = tuple.values;
      Atomics.add(this.shared, SEEN + n, 1);
      this.state.set(digit, this.state.get(digit, 0) + 1);
      collector.ack(tuple);
    },
  }))
  .setNumTasks(4)
  .fieldsGrouping('relay', ['digit']);
export default builder.createTopology();
