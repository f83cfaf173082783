import { pipeline, readJsonl, sum } from 'leister';

/** Cheap, so that the time is the parser's, but it depends on every field. */
function worth({ id, cents, note = '', coupon = '', paid, kilos = 0, tags = [], buyer, items = [] }) {
  let total = (id % 7) + cents + note.length + `${coupon}`.length + (paid ? 1 : 0) + 8 * kilos;
  for (const tag of tags) total += tag.length;
  for (const { sku, count } of items) total += sku.length * count;
  if (buyer) total += buyer.id;
  if (buyer?.address) total += buyer.address.city.length + buyer.address.zip;
  return total;
}

export default pipeline('shapes', (p) => {
  p.source('orders', readJsonl(p.arg('input')))
    .groupBy((order) => order.shop)
    .persistentAggregate('totals', sum(worth));
});
