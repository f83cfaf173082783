// Spouts that each feed one bolt. Those named in the setting `lanes` misbehave until there is a file "mended".
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { FailedError, TopologyBuilder } from 'leister/core';

const builder = new TopologyBuilder();
const isBroken = () => !existsSync('mended');

function lane(name, { everyMs = 20, tuples = 1, onNext }, setBolt) {
  builder.setSpout(`to-${name}`, () => {
    let [id, isOn, out] = [0];
    return {
      outputs: { default: ['id'] },
      open({ config }, collector) {
        [isOn, out] = [config.lanes.includes(name), collector];
      },
      async nextTuple() {
        if (isOn) onNext?.();
        for (let left = isOn ? tuples : 0; left > 0; left--) out.emit({ id: ++id }, { messageId: id });
        await sleep(isOn ? everyMs : 1000);
      },
    };
  });
  setBolt(name).shuffleGrouping(`to-${name}`);
}
const basic = (execute) => (name) => builder.setBasicBolt(name, () => ({ execute }));
const plain = (execute) => (name) => builder.setBolt(name, () => ({ execute }));
const failsIf = (test, message) =>
  basic(({ values: { id } }) => {
    if (test(id)) throw new FailedError(message);
  });

lane('bare', {}, failsIf(isBroken));
lane(
  'most',
  {},
  failsIf((id) => id % 5 > 0 && isBroken(), 'the card was declined'),
);
lane(
  'plain',
  {},
  plain((tuple, collector) => (isBroken() ? collector.fail(tuple) : collector.ack(tuple))),
);
lane(
  'mute',
  {},
  plain((tuple, collector) => isBroken() || collector.ack(tuple)),
);
lane(
  'once',
  { tuples: 100 },
  failsIf((id) => id === 1500, 'just this one'),
);

const dies = () => {
  if (isBroken()) throw new Error('the queue is gone');
};
lane(
  'dying',
  { onNext: dies },
  basic(() => {}),
);
lane(
  'stuck',
  {},
  basic(() => {
    while (isBroken()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }),
);

export default builder.createTopology();
