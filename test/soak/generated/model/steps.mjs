// The keyed steps. Each may say what a `row` does as it arrives, what it does when it is `released` after waiting,
// what the watermark `closes`, whether a retried row that had waited `stillCounts`, and what a query `shows`.
import { waitsInSession } from '../graph.mjs';
import { lift, reduce, resultOf } from './aggregators.mjs';
import { callBolt } from './bolt.mjs';
import { putWindow } from './live-windows.mjs';
import { keyLane } from './order.mjs';
import { alive, keepsSide, remove, wait, write } from './state.mjs';
import { table } from './tables.mjs';

function count(step, { key, time }, lifted) {
  const part = reduce(step.node, lifted);
  const entry = alive(step, key, time);
  const since = entry ? entry.since : step.ttl?.clock === 'event' ? time : undefined;
  write(step, key, time, { value: [...(entry?.value ?? []), part], since });
  return { key, value: resultOf(step.node, step.state.values.get(key).value) };
}

export function spansOf({ size, slide }, time) {
  const spans = [];
  for (let start = Math.floor(time / slide) * slide; start + size > time; start -= slide)
    spans.push([start, start + size]);
  return spans;
}

const shownWindow = (node, { key, start, end, parts }) => ({ key, start, end, value: resultOf(node, parts) });

const windows = {
  closes({ node, state, emit }) {
    for (const window of remove(state.windows, ({ end }) => end <= state.watermark).sort(
      (a, b) => a.end - b.end,
    )) {
      if (node.isLive) putWindow(node, state, window, true);
      else emit({ time: window.end - 1, lanes: [keyLane(node, window.key)] }, shownWindow(node, window));
    }
  },
  shows: (node, state) =>
    node.isLive ? shownTable(node, state) : state.windows.map((window) => shownWindow(node, window)),
};

const sessionOf = (state, { key, time }) =>
  state.windows.find((session) => session.key === key && session.start <= time && time < session.end);

function dedupe(step, item) {
  if (alive(step, item.key, item.time)) return;
  write(step, item.key, item.time, {});
  step.emit(item, item.row);
}

function execute(step, item) {
  for (const row of callBolt(step, item.key, item.time, { row: item.row })) step.emit(item, row);
}

function emitPair({ node, emit }, key, time, rows) {
  const [left, right] = node.isSwapped ? rows.toReversed() : rows;
  emit({ time, lanes: [] }, { key, left, right });
}

const shownValues = (state, show) => [...state.values].map(([key, entry]) => ({ key, value: show(entry) }));

const shownTable = (_, state) => shownValues(state, ({ value }) => value);

export const STEPS = {
  table: { ...table, shows: shownTable },
  regroup: { shows: shownTable },
  tableJoin: { shows: shownTable },

  aggregate: {
    row(step, item) {
      const lifted = lift(step.node, item.row);
      if (step.waits) return wait(step, item, lifted);
      count(step, item, lifted);
      step.touched.set(item.key, Math.max(item.time, step.touched.get(item.key) ?? item.time));
    },
    released: (step, item, lifted) => step.emit(item, count(step, item, lifted)),
    stillCounts({ state, ttl }, { key, time }) {
      const entry = state.values.get(key);
      return time + ttl.ms > (entry ? (entry.since ?? -Infinity) : state.watermark);
    },
    shows: (node, state) => shownValues(state, ({ value }) => resultOf(node, value)),
  },

  window: {
    ...windows,
    row({ node, state, owes }, { key, time, row }) {
      const part = reduce(node, lift(node, row));
      for (const [start, end] of spansOf(node, time)) {
        const open = state.windows.find((window) => window.key === key && window.start === start);
        if (!open) owes('event', end);
        if (open) open.parts.push(part);
        else state.windows.push({ key, start, end, parts: [part] });
      }
    },
  },

  session: {
    ...windows,
    row(step, item) {
      const { node, state, waits } = step;
      const { key, time } = item;
      const lifted = lift(node, item.row);
      if (waits) wait(step, item, lifted);
      const touches = (other) => other.key === key && other.start < time + node.size && time < other.end;
      const joined = remove(state.windows, touches).sort((a, b) => a.start - b.start);
      if (joined.every(({ end }) => end < time + node.size)) step.owes('event', time + node.size);
      state.windows.push({
        key,
        start: Math.min(time, ...joined.map(({ start }) => start)),
        end: Math.max(time + node.size, ...joined.map(({ end }) => end)),
        parts: [
          ...joined.flatMap(({ parts }) => parts),
          reduce(node, lifted, (kind) => !waitsInSession(kind)),
        ],
      });
    },
    released: ({ node, state }, item, lifted) =>
      sessionOf(state, item).parts.push(reduce(node, lifted, waitsInSession)),
    stillCounts: ({ state }, item) => sessionOf(state, item) !== undefined,
  },

  countWindow: {
    row({ node, state, emit }, item) {
      const parts = [...(state.values.get(item.key)?.value ?? []), reduce(node, lift(node, item.row))];
      state.values.set(item.key, { value: parts });
      if (parts.length % node.slide === 0)
        emit(item, { key: item.key, value: resultOf(node, parts.slice(-node.size)) });
    },
    shows: (node, state) =>
      [...state.values].flatMap(([key, { value: parts }]) => {
        const next = (Math.floor(parts.length / node.slide) + 1) * node.slide;
        const open = parts.slice(Math.max(0, next - node.size));
        return open.length > 0 ? [{ key, value: resultOf(node, open) }] : [];
      }),
  },

  join: {
    row(step, { key, time, row, port: side }) {
      const { stored } = step.state;
      const partners = stored.filter(
        (other) =>
          other.key === key && other.side !== side && Math.abs(other.time - time) <= step.node.within,
      );
      for (const other of partners) {
        other.isMatched = true;
        emitPair(step, key, Math.max(time, other.time), [other.row, other.row].with(side, row));
      }
      if (keepsSide(step.node, side)) step.owes('event', time + step.node.within + 1);
      stored.push({ key, side, time, row, isMatched: partners.length > 0 });
    },
    closes(step) {
      const { node, state } = step;
      for (const { key, side, time, row, isMatched } of remove(
        state.stored,
        (one) => one.time + node.within < state.watermark,
      )) {
        if (!isMatched && keepsSide(node, side))
          emitPair(step, key, time + node.within, [null, null].with(side, row));
      }
    },
    shows: (node, state) =>
      state.stored.map(({ key, side, time, row }) => ({
        key,
        value: { side: side === (node.isSwapped ? 1 : 0) ? 'left' : 'right', time, row },
      })),
  },

  asOf: {
    row: (step, item) => wait(step, { ...item, isRight: item.port === (step.node.isSwapped ? 0 : 1) }),
    released({ node, state, emit }, item) {
      const { key, time, row } = item;
      if (item.isRight) return void state.values.set(key, { value: { side: 'right', time, row } });
      const latest = state.values.get(key)?.value;
      const fits = latest && time - latest.time <= (node.within ?? Infinity);
      emit(item, { key, left: row, right: fits ? latest.row : null });
    },
    closes({ node, state }) {
      for (const [key, { value }] of [...state.values])
        if (value.time + (node.within ?? Infinity) < state.watermark) state.values.delete(key);
    },
    shows: shownTable,
  },

  dedupe: {
    row: (step, item) => (step.waits ? wait(step, item) : dedupe(step, item)),
    released: dedupe,
    shows: (_, state) => shownValues(state, ({ written }) => written),
  },

  bolt: {
    row: (step, item) => (step.waits ? wait(step, item) : execute(step, item)),
    released: execute,
    shows: (_, state) => shownValues(state, ({ value }) => value),
  },
};
