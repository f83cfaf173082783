// Storm's windowed bolt as a pipeline: a sliding window with a timestamp field, a lag and a stream of late tuples.
//   leister run windowed-bolt.ts --arg input=tuples.json --arg output=sums.jsonl --arg late=late.jsonl --drain
import { readFileSync } from 'node:fs';
import { pipeline, fromSpout, writeJsonl, sliding, sum } from 'leister';

type Sale = { ts: number; value: number };

/** Stands in for a spout over a queue. It emits the tuples of a JSON array, and all of them again in each run. */
function salesSpout(path: string) {
  let sales: Sale[] = [];
  let next = 0;
  return fromSpout<Sale>(() => ({
    outputs: { default: ['ts', 'value'] },
    open(_, collector) {
      this.collector = collector;
      [sales, next] = [JSON.parse(readFileSync(path, 'utf8')), 0];
    },
    nextTuple() {
      const sale = sales[next];
      if (sale) this.collector.emit(sale, { messageId: next++ });
    },
  }));
}

export default pipeline('windowed-bolt', (p) => {
  const sales = p.source('sales', salesSpout(p.arg('input'))).eventTime((sale) => sale.ts, { lag: '5s' });

  sales
    .window(sliding('20s', '10s'))
    .aggregate(
      'sums',
      sum((sale) => sale.value),
    )
    .sink('report', writeJsonl(p.arg('output')));

  sales.late().sink('late', writeJsonl(p.arg('late')));
});
