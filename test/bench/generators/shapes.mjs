// Orders as JSON whose shapes vary: the worst input for a parser that expects one line to be like the last.
import { below, oneOf } from './random.mjs';
import { writeWithTotals } from './totals.mjs';

const WRITERS = 20;
const MEAN_RUN_ROWS = 200;

const PLACES = [
  'Oslo',
  'Lyon',
  'Leeds',
  'Zürich',
  'Łódź',
  'Москва',
  'Αθήνα',
  'القاهرة',
  'दिल्ली',
  '東京',
  '𠮷野',
];
const NOTES = [
  'ring twice',
  'the "blue" door',
  'floor 2\nflat 5',
  'C:\\orders\\new',
  'a\tb',
  '谢谢',
  'thanks 🙂',
];
const TAGS = ['gift', 'express', 'fragile', 'café'];

const upTo = (most, make) => Array.from({ length: below(most + 1) }, make);

const REQUIRED = {
  id: (i) => i,
  shop: () => `${oneOf(PLACES)}${below(20) ? ' ' : ' "Nord" '}${below(40)}`,
  cents: () => below(100_000) - 1000,
};
const OPTIONAL = {
  note: () => oneOf(NOTES),
  coupon: () => oneOf([null, below(500), `SAVE${below(50)}`]),
  paid: () => below(2) === 0,
  kilos: () => below(4000) / 8,
  tags: () => upTo(3, () => oneOf(TAGS)),
  buyer: () => ({ id: below(1e6), ...(below(2) && { address: { city: oneOf(PLACES), zip: below(1e5) } }) }),
  items: () => upTo(2, () => ({ sku: `sku-${below(5000)}`, count: 1 + below(9) })),
};
const FIELDS = { ...REQUIRED, ...OPTIONAL };

/** What one of these adds to its shop's total. The job must read every field aright to agree. */
const WORTH = {
  id: (id) => id % 7,
  shop: () => 0,
  cents: (cents) => cents,
  note: (note) => note.length,
  coupon: (coupon) => String(coupon).length,
  paid: Number,
  kilos: (kilos) => 8 * kilos,
  tags: (tags) => tags.join('').length,
  buyer: ({ id, address }) => id + (address ? address.city.length + address.zip : 0),
  items: (items) => items.reduce((total, { sku, count }) => total + sku.length * count, 0),
};

/** A program that writes orders: its fields, in its order, and its habits. */
function newWriter() {
  const names = [...Object.keys(REQUIRED), ...Object.keys(OPTIONAL).filter(() => below(2))];
  for (let last = names.length - 1; last > 0; last--) {
    const other = below(last + 1);
    [names[last], names[other]] = [names[other], names[last]];
  }
  return { names, space: below(4) ? '' : ' ', asciiOnly: below(4) === 0 };
}

const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

function lineOf({ names, space, asciiOnly }, i, add) {
  const present = names.filter((name) => name in REQUIRED || below(10));
  const fields = present.map((name) => [name, FIELDS[name](i)]);
  const [, shop] = fields.find(([name]) => name === 'shop');
  for (const [name, value] of fields) add(shop, WORTH[name](value));
  const line = `{${fields.map(([name, value]) => `"${name}":${space}${JSON.stringify(value)}`).join(`,${space}`)}}`;
  return asciiOnly ? line.replace(/[\u0080-\uffff]/g, escape) : line;
}

const write = (dir, scale, nextWriter) =>
  writeWithTotals(dir, { rows: Math.round(3e6 * scale), extension: 'jsonl' }, (i, add) =>
    lineOf(nextWriter(), i, add),
  );

/** A few writers take turns, so a shape lasts long enough to be learnt, and then changes. */
export function writeShapes(dir, scale) {
  const writers = Array.from({ length: WRITERS }, newWriter);
  let writer = writers[0];
  return write(dir, scale, () => (writer = below(MEAN_RUN_ROWS) ? writer : oneOf(writers)));
}

/** Each line has a writer of its own. */
export const writeShapesShuffled = (dir, scale) => write(dir, scale, newWriter);
