// Sums a spout's numbers and a file's. Each source's first row blocks its thread, and the line `poison` throws.
import { fromSpout, pipeline, readLines, sum } from 'leister';

export default pipeline('poisoned', (p) => {
  const blockMs = Number(p.arg('block'));
  const spout = fromSpout(() => ({
    outputs: { default: ['number'] },
    open(context, collector) {
      Object.assign(this, { collector, last: 0 });
    },
    nextTuple() {
      if (this.last < 100) this.collector.emit({ number: ++this.last }, { messageId: this.last });
    },
    ack: (id) => console.log(`acked ${id}`),
  }));
  p.source('file', readLines(p.arg('input')))
    .merge(p.source('spout', spout).map(({ number }) => String(number)))
    .map((line) => {
      if (line === 'poison') throw new Error('not a number');
      if (line === '1') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
      return Number(line);
    })
    .persistentAggregate(
      'total',
      sum((number) => number),
    );
});
