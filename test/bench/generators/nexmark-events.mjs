// The people, auctions and bids of Nexmark. Loading this file draws random numbers.
import { openParts } from './parts.mjs';
import { below, oneOf, random } from './random.mjs';

const PARTS = 2;
const START = Date.UTC(2024, 0, 1, 23, 59); // The second day begins at event 600,000.
const SESSION_GAP = 10_000;

const letters = Array.from({ length: 1 << 20 }, () => String.fromCharCode(97 + below(26))).join('');
/** Letters, within a fifth of the given length. */
function text(length) {
  const from = below(letters.length - 2 * length);
  return letters.slice(from, from + Math.round(length * (0.8 + 0.4 * random())));
}

/** Cents from 100 to 100 million, with each power of ten as likely as the next. */
function price() {
  const low = oneOf([1e2, 1e3, 1e4, 1e5, 1e6, 1e7]);
  return low + below(9 * low);
}

const STATES = ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'];
const cities = Array.from({ length: 10 }, () => text(8));
const channels = Array.from({ length: 10_000 }, (_, n) => ({
  channel: `channel-${n}`,
  url: `https://example.com/${text(8)}/${text(8)}/item?channel=${n}`,
}));

/** How many of each kind there are so far, which is also the next id. */
const made = { person: 0, auction: 0, bid: 0 };
/** The hot id, which moves on with every hundredth new one. */
const hot = (kind) => Math.floor((made[kind] - 1) / 100) * 100;
/** One of the newest ids or of the next ten. One time in fifty, it is any id so far. */
function cold(kind, newest) {
  if (below(50) === 0) return below(made[kind]);
  const oldest = Math.max(0, made[kind] - newest);
  return oldest + below(made[kind] + 10 - oldest);
}

const lastBid = new Map();
function bidder(ts) {
  let id = below(4) ? hot('person') + 1 : cold('person', 1000);
  // Engines disagree on whether a pause of exactly the gap ends a session, so there is none.
  while (ts - lastBid.get(id) === SESSION_GAP) id++;
  lastBid.set(id, ts);
  return id;
}

const rows = {
  person: (id, ts) => ({
    id,
    name: `${text(5)} ${text(7)}`,
    email: `${text(7)}@example.com`,
    card: Array.from({ length: 4 }, () => 1000 + below(9000)).join(' '),
    city: oneOf(cities),
    state: oneOf(STATES),
    ts,
    extra: text(130),
  }),
  auction(id, ts) {
    const opening = price();
    return {
      id,
      item: text(12),
      description: text(50),
      opening,
      reserve: opening + price(),
      ts,
      expires: ts + 1 + below(333), // on average, until 100 more auctions have opened
      seller: below(4) ? hot('person') : cold('person', 1000),
      category: 10 + below(5),
      extra: text(390),
    };
  },
  bid: (id, ts) => ({
    id,
    auction: below(2) ? hot('auction') : cold('auction', 100),
    bidder: bidder(ts),
    price: price(),
    ...channels[below(below(2) ? 4 : channels.length)],
    ts,
    extra: text(68),
  }),
};

export function writeEvents(dir, events) {
  const open = (name) => openParts(dir, { name, extension: 'jsonl', count: PARTS });
  const parts = { person: open('person'), auction: open('auction'), bid: open('bid') };
  for (let i = 0; i < events; i++) {
    const kind = i % 50 === 0 ? 'person' : i % 50 < 4 ? 'auction' : 'bid';
    const ts = START + Math.floor(i / 10); // 10,000 events a second
    parts[kind].write(JSON.stringify(rows[kind](made[kind]++, ts)));
  }
  for (const part of Object.values(parts)) part.close();
}
