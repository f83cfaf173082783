// A story: a run opens a state of format 1, with every kind of state, dead letters and rows still to deliver.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openState, start } from 'leister';
import { appendLaterInput, everyState, writeEarlierInput } from '../../stores/formats/every-state.mjs';

export const acts = [{ name: 'upgrade' }];

export function prepare({ root }) {
  writeFileSync(join(root, 'state.db'), readFileSync(join(import.meta.dirname, '../../stores/formats/1.db')));
  writeEarlierInput(root);
  appendLaterInput(root);
  writeFileSync(join(root, 'copy.jsonl'), '"x"\n"y"\n');
}

const window = ({ key, start, end, value }) => `${key}[${start},${end})=${value}`;
const pair = ({ key, value }) => `${key}=${value}`;

/** The sales, as time:amount. a: 1:0.1 2:0.2 8:13 9:0.3. b: 3:5 12:7 13:7. Refunds: a 4, c 11, b 14. */
const OUTPUTS = {
  tumbling: [window, 'a[0,10)=4 b[0,10)=1 b[10,20)=1'],
  sliding: [window, 'a[-10,10)=4 a[0,20)=4 b[-10,10)=1 b[0,20)=3 b[10,30)=2'],
  session: [window, 'a[1,16)=4 b[12,20)=2 b[3,10)=1'],
  counted: [pair, 'a=4'],
  unique: [({ k, t }) => k + t, 'a1 b3'],
  bolt: [pair, 'a=1,2,8,9 b=3,12,13'],
  joined: [
    ({ key, left, right }) => `${key}:${left?.t ?? ''}/${right?.t ?? ''}`,
    'a:1/ a:2/4 a:8/ a:9/ b:12/14 b:13/14 b:3/ c:/11',
  ],
};

/** The sink stands for another machine, which keeps what it was told. */
export async function play({ root }, _, tell) {
  const write = (rows, { lineage, txid }) =>
    tell({
      delivery: `${lineage} ${txid}`,
      rows: rows.map(({ from, row }) => [from, OUTPUTS[from][0](row)]),
    });
  const options = { state: 'state.db', drain: true, retryDeadLetters: true, onNotice() {} };
  return (await start(everyState(root, { write }), options)).done;
}

export async function check(place, act, told) {
  const { deadLettersKept } = await play(place, act, (fact) => told.push(fact));
  assert.equal(deadLettersKept, 2, 'Only the unreadable and the late sale should stay letters.');
  const deliveries = new Map();
  for (const { delivery, rows } of told) {
    assert.deepEqual(rows, deliveries.get(delivery) ?? rows, 'A txid came again with other rows.');
    deliveries.set(delivery, rows);
  }
  for (const [name, [, expected]] of Object.entries(OUTPUTS)) {
    const rows = [...deliveries.values()].flat().flatMap(([from, row]) => (from === name ? row : []));
    assert.equal(rows.sort().join(' '), expected);
  }
  assert.equal(readFileSync('copy.jsonl', 'utf8'), '"x"\n"y"\n"x"\n');

  const saved = openState('state.db');
  const both = async (name, ...keys) => [await saved.get(name, keys[0]), await saved.get(name, keys[1])];
  assert.deepEqual(await both('counts', ['x', 1n], ['y', 1n]), [2, 1]);
  assert.deepEqual(await both('recent', 'a', 'b'), [4, 3]);
  const totals = await both('totals', 'a', 'b');
  assert.deepEqual(
    totals.map(({ sum, distinct, times, product }) => [sum, distinct, times, product]),
    [
      [13.6, 4, [1, 2, 8, 9], 144],
      [19, 2, [3, 12, 13], 468],
    ],
  );
  await saved.close();
}
