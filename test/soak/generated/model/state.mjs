// What the model keeps under one name, and the rules of time that all kinds of state share.
import { compareRanks, isRanked } from './order.mjs';

export const NO_TIME = -Infinity;

export const newState = () => ({
  /** By key: { value, written, since }. */
  values: new Map(),
  /** Open windows and sessions: { key, start, end, parts }. */
  windows: [],
  /** A join's rows: { key, side, time, row, isMatched }. */
  stored: [],
  /** A bolt's timers, and with an `item` the rows that wait: { clock, time, key }. */
  timers: [],
  /** A table's, by key: { version, threw }, where `threw` holds the winning row if its value did. */
  versions: new Map(),
  /** What an operator over tables last took in, by port and key. */
  taken: [new Map(), new Map()],
  watermark: NO_TIME,
  /** How far event time has expired keys. A drain leaves it behind the watermark. */
  expiredTo: NO_TIME,
});

export const remove = (list, matches) => {
  const taken = list.filter(matches);
  for (const item of taken) list.splice(list.indexOf(item), 1);
  return taken;
};

/** A timer fires when its clock reaches its time, and a row waits until the watermark is past it. */
export const dueAt = (timer) => timer.time + (timer.item ? 1 : 0);

/** An as-of join takes the right rows of a time before its left rows. */
const isRight = ({ item }) => Number(item?.isRight ?? false);

export function nextDue(state, clock, time) {
  return state.timers
    .filter((timer) => timer.clock === clock && dueAt(timer) <= time)
    .sort(
      (a, b) =>
        a.time - b.time ||
        dueAt(a) - dueAt(b) ||
        isRight(b) - isRight(a) ||
        compareRanks(a.item?.rank, b.item?.rank),
    )[0];
}

export function wait({ state, owes }, item, lifted) {
  const timer = { clock: 'event', time: item.time, key: item.key, item, lifted };
  for (const other of state.timers) {
    if (
      !other.item ||
      other.time !== item.time ||
      isRight(other) !== isRight(timer) ||
      isRanked(other.item, item)
    )
      continue;
    timer.isTied = other.isTied = true;
    if (other.key === item.key) timer.isTiedInKey = other.isTiedInKey = true;
  }
  state.timers.push(timer);
  owes('event', dueAt(timer));
}

/** The key's entry, unless it has expired by the time of a row, or by the clock. */
export function alive({ state, ttl, nowMs }, key, time) {
  const entry = state.values.get(key);
  return !entry || !ttl || (ttl.clock === 'event' ? time : nowMs) < entry.written + ttl.ms
    ? entry
    : undefined;
}

export function write({ state, ttl, nowMs }, key, time, entry) {
  const written = Math.max(ttl?.clock === 'event' ? time : nowMs, state.values.get(key)?.written ?? NO_TIME);
  state.values.set(key, { ...entry, written: ttl ? written : undefined });
}

export function expire({ state, ttl, nowMs }) {
  for (const key of ttl ? [...state.values.keys()] : []) {
    if (!alive({ state, ttl, nowMs }, key, state.expiredTo)) state.values.delete(key);
  }
}

export const keepsSide = ({ type, isSwapped }, side) =>
  type === 'outer' || (type === 'left' && side === (isSwapped ? 1 : 0));

/** The time by which everything that a state has still to emit is due. */
export function lastDue(node, state, clock) {
  const timers = state.timers.filter((timer) => timer.clock === clock).map(dueAt);
  if (clock === 'wall') return Math.max(...timers);
  const kept = state.stored.filter(({ side }) => keepsSide(node, side));
  return Math.max(
    ...timers,
    ...state.windows.map(({ end }) => end),
    ...kept.map(({ time }) => time + node.within + 1),
  );
}
