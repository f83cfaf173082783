// A topology with several streams: plain, named, direct and ticks. It runs until Ctrl-C.
// Run: npx leister run docs/examples/order-streams.ts --workers 2
import { isTick, TopologyBuilder, type Tuple } from 'leister/core';

const orders = [
  { region: 'north', cents: 1200 },
  { region: 'south', cents: 98_000 },
  { region: 'north', cents: -5 },
  { region: 'south', cents: 300 },
  { region: 'north', cents: 4500 },
];
const regions = ['north', 'south'];

const builder = new TopologyBuilder();

builder.setSpout('orders', () => ({
  outputs: { default: ['region', 'cents'] },
  open(context, collector) {
    this.collector = collector;
    this.next = 0;
  },
  nextTuple() {
    if (this.next < orders.length) this.collector.emit(orders[this.next]!, { messageId: this.next++ });
  },
}));

builder
  .setBasicBolt('route', () => ({
    outputs: {
      invalid: ['region', 'cents'],
      large: ['region', 'cents'],
      booked: { fields: ['region', 'cents'], direct: true },
    },
    prepare(context) {
      this.ledgers = context.tasksOf('ledger');
    },
    execute({ values }, collector) {
      if (values.cents <= 0) return collector.emit(values, { stream: 'invalid' });
      if (values.cents >= 50_000) collector.emit(values, { stream: 'large' });
      // On a direct stream the sender picks the task: here, one ledger for each region.
      collector.emit(values, { stream: 'booked', task: this.ledgers[regions.indexOf(values.region)] });
    },
  }))
  .shuffleGrouping('orders');

builder
  .setBasicBolt('review', () => ({
    execute: ({ stream, values }) => console.log(`${stream}: ${values.region} ${values.cents}`),
  }))
  .globalGrouping('route', 'invalid')
  .globalGrouping('route', 'large');

builder
  .setBolt(
    'ledger',
    () => {
      const held: Tuple[] = [];
      let total = 0;
      return {
        // Orders are acked only once a tick has written them out.
        execute(tuple, collector) {
          if (!isTick(tuple)) return held.push(tuple);
          if (held.length === 0) return;
          for (const { values } of held) total += values.cents;
          console.log(`total: ${held[0]!.values.region} ${total}`);
          for (const order of held.splice(0)) collector.ack(order);
        },
      };
    },
    regions.length,
  )
  .directGrouping('route', 'booked')
  .addConfiguration('topology.tick.tuple.freq.secs', 0.25);

export default builder.createTopology();
