// Twelve queries of the Nexmark auction benchmark. Each ends in rows of columns, of which the sink keeps a checksum.
// leister run nexmark.mjs --workers 2 --drain --arg query=q5 --arg input=DIR --arg output=FILE
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import {
  count,
  countDistinct,
  max,
  maxBy,
  pipeline,
  readJsonl,
  session,
  sliding,
  sum,
  topK,
  tumbling,
} from 'leister';

const DAY_MS = 86_400_000;
const BANDS = [
  ['all', 0, Infinity],
  ['low', 0, 10_000],
  ['middle', 10_000, 1_000_000],
  ['high', 1_000_000, Infinity],
];

const timed = (rows) => rows.eventTime((row) => row.ts, { lag: 0 });
const highestFirst = (bid) => [bid.price, -bid.id];
const bidColumns = (bid) => [bid.auction, bid.bidder, bid.price, bid.channel, bid.url, bid.ts, bid.extra];
const lotColumns = (a) => [
  a.item,
  a.description,
  a.opening,
  a.reserve,
  a.ts,
  a.expires,
  a.seller,
  a.category,
  a.extra,
];

/** Each auction with the bids that were made while it was open. None is open for a second. */
const bidsWhileOpen = (auctions, bids) =>
  auctions
    .groupBy((auction) => auction.id)
    .join(
      'bids-while-open',
      bids.groupBy((bid) => bid.auction),
      { within: { before: 0, after: '1s' } },
    )
    .filter(({ left, right }) => right.ts <= left.expires)
    .groupBy(({ key }) => key);

/** A query gives a stream of rows, or a `table` and the `rowsOf` one of its values. */
const QUERIES = {
  q1: (read) => read('bid').map((bid) => [bid.auction, bid.bidder, bid.price * 908, bid.ts, bid.extra]),

  q3(read) {
    const people = read('person')
      .filter(({ state }) => ['CA', 'ID', 'OR'].includes(state))
      .map(({ id, name, city, state }) => ({ id, name, city, state }))
      .groupBy((person) => person.id);
    return read('auction')
      .filter((auction) => auction.category === 10)
      .map(({ id, seller }) => ({ id, seller }))
      .groupBy((auction) => auction.seller)
      .join('sellers', people, { within: Infinity })
      .map(({ left, right }) => [right.name, right.city, right.state, left.id]);
  },

  q4(read) {
    const auctions = timed(read('auction')).map(({ id, ts, expires, category }) => ({
      id,
      ts,
      expires,
      category,
    }));
    const bids = timed(read('bid')).map(({ auction, price, ts }) => ({ auction, price, ts }));
    const table = bidsWhileOpen(auctions, bids)
      .persistentAggregate('winning', {
        category: max(({ left }) => left.category),
        price: max(({ right }) => right.price),
      })
      .groupBy(({ category }) => category)
      .aggregate('categories', { total: sum(({ price }) => price), auctions: count() });
    return { table, rowsOf: ({ total, auctions }, category) => [[category, total, auctions]] };
  },

  q5: (read) =>
    timed(read('bid'))
      .groupBy((bid) => bid.auction)
      .window(sliding('10s', '2s'))
      .aggregate('bids', count())
      .window(tumbling('2s'))
      .aggregate(
        'hottest',
        maxBy(({ key, value }) => [value, -key]),
      )
      .map(({ value: hottest }) => [hottest.start, hottest.key, hottest.value]),

  q7: (read) =>
    timed(read('bid'))
      .window(tumbling('10s'))
      .aggregate('highest', maxBy(highestFirst))
      .map(({ start, value: bid }) => [start, bid.auction, bid.bidder, bid.price, bid.ts, bid.extra]),

  q8(read) {
    const sellers = timed(read('auction'))
      .groupBy((auction) => auction.seller)
      .window(tumbling('10s'))
      .aggregate('auctions', count())
      .groupBy(({ key }) => key);
    return timed(read('person'))
      .map(({ id, name }) => ({ id, name }))
      .groupBy((person) => person.id)
      .join('new-sellers', sellers, { within: tumbling('10s') })
      .map(({ start, left }) => [start, left.id, left.name]);
  },

  q9(read) {
    const bids = timed(read('bid')).map(({ id, auction, bidder, price, ts, extra }) => ({
      id,
      auction,
      bidder,
      price,
      ts,
      extra,
    }));
    const table = bidsWhileOpen(timed(read('auction')), bids).persistentAggregate(
      'winning',
      maxBy(({ right }) => highestFirst(right)),
    );
    return {
      table,
      rowsOf: ({ left, right: bid }, id) => [
        [id, ...lotColumns(left), bid.bidder, bid.price, bid.ts, bid.extra],
      ],
    };
  },

  q11: (read) =>
    timed(read('bid'))
      .groupBy((bid) => bid.bidder)
      .window(session('10s'))
      .aggregate('sessions', count())
      .map(({ key, start, end, value }) => [key, start, end, value]),

  q15(read) {
    const inBands = (name, aggregatorOf) =>
      BANDS.map(([band, from, to]) => [
        `${band}_${name}`,
        aggregatorOf(({ price }) => price >= from && price < to),
      ]);
    const fields = [
      ...inBands('bids', (isIn) => sum((bid) => (isIn(bid) ? 1 : 0))),
      ...inBands('bidders', (isIn) => countDistinct((bid) => (isIn(bid) ? bid.bidder : null))),
      ...inBands('auctions', (isIn) => countDistinct((bid) => (isIn(bid) ? bid.auction : null))),
    ];
    const table = read('bid')
      .groupBy((bid) => bid.ts - (bid.ts % DAY_MS))
      .persistentAggregate('days', Object.fromEntries(fields));
    return { table, rowsOf: (counts, day) => [[day, ...Object.values(counts)]] };
  },

  q18(read) {
    const table = read('bid')
      .groupBy((bid) => [bid.bidder, bid.auction])
      .persistentAggregate(
        'last-bids',
        maxBy((bid) => bid.id),
      );
    return { table, rowsOf: (bid) => [bidColumns(bid)] };
  },

  q19(read) {
    const table = read('bid')
      .groupBy((bid) => bid.auction)
      .persistentAggregate('top-bids', topK(10, highestFirst));
    return { table, rowsOf: (bids) => bids.map((bid, i) => [...bidColumns(bid), i + 1]) };
  },

  q20(read) {
    const auctions = read('auction')
      .filter((auction) => auction.category === 10)
      .groupBy((auction) => auction.id);
    return read('bid')
      .groupBy((bid) => bid.auction)
      .join('auctions', auctions, { within: Infinity })
      .map(({ left, right }) => [...bidColumns(left), ...lotColumns(right)]);
  },
};

/** `take` gets each of the sink's rows, and a function that adds (1) or takes back (-1) the tally of some results. */
function checksumSink(path, take) {
  const total = { rows: 0, checksum: 0 };
  function add(tally, sign) {
    total.rows += sign * Math.floor(tally / 2 ** 32);
    total.checksum = (total.checksum + sign * (tally >>> 0)) >>> 0;
  }
  function write(rows) {
    for (const row of rows) take(row, add);
  }
  return {
    write,
    async writeParts(parts) {
      for await (const rows of parts) write(rows);
    },
    close: () => writeFileSync(path, JSON.stringify(total)),
  };
}

/** Their count and checksum in one number. */
function tallyOf(results) {
  let checksum = 0;
  for (const columns of results) checksum = (checksum + crc32(columns.join('\t'))) >>> 0;
  return results.length * 2 ** 32 + checksum;
}

export default pipeline('nexmark', (p) => {
  const read = (kind) => p.source(kind, readJsonl(join(p.arg('input'), `${kind}-*.jsonl`)));
  const result = QUERIES[p.arg('query')](read);
  const { table, rowsOf } = result;
  const sink = (rows, take) => rows.sink('checksum', checksumSink(p.arg('output'), take));
  if (!rowsOf) return sink(result, (columns, add) => add(tallyOf([columns]), 1));
  if (!table.newValues) {
    return sink(table.changes(), ({ op, key, before, after }, add) => {
      if (op !== 'insert') add(tallyOf(rowsOf(before, key)), -1);
      if (op !== 'delete') add(tallyOf(rowsOf(after, key)), 1);
    });
  }
  // As a database's upsert does, each value replaces its key's last.
  const last = new Map();
  sink(table.newValues(), ({ key, value }, add) => {
    const [id, tally] = [Array.isArray(key) ? key.join() : key, tallyOf(rowsOf(value, key))];
    add(last.get(id) ?? 0, -1);
    add(tally, 1);
    last.set(id, tally);
  });
});
