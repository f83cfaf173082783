// Sends users' classes from a worker thread to the main thread.
import { TopologyBuilder } from 'leister/core';

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  format() {
    return `${this.#cents} cents`;
  }
}
class Stranger {}

const builder = new TopologyBuilder();
builder.registerSerializer(Money, {
  serialize: (money) => BigInt(parseInt(money.format())),
  deserialize: (cents) => new Money(cents),
});
builder.setSpout('send', () => ({
  outputs: { default: ['value'] },
  open({ config }, collector) {
    const value = {
      prices: new Map([['tea', [new Money(250n)]]]),
      error: Object.assign(new RangeError('too dear'), { name: 'PriceError', code: 7, retry() {} }),
      at: new Date(5),
      bytes: Buffer.from('hi'),
    };
    collector.emit({ value: config.stranger ? { nested: [new Stranger()] } : value });
  },
  nextTuple() {},
}));
builder
  .setBasicBolt('receive', () => ({
    prepare({ config }) {
      this.records = globalThis[config.records];
    },
    execute({ values }) {
      this.records.value = values.value;
    },
  }))
  .pinToMainThread()
  .globalGrouping('send');
export default builder.createTopology();
