// Takes rows through the whole program once: down each branch as they come, and then state by state.
import { compile, keyFunction, rowFunction, THROWN } from '../code.mjs';
import { isComputed, isKeyed, isTable } from '../graph.mjs';
import { lift, resultOf } from './aggregators.mjs';
import { callBolt } from './bolt.mjs';
import { isAsEmitted, placeOf, surroundings } from './letters.mjs';
import { forgetWindows, showOpenWindows } from './live-windows.mjs';
import {
  keyLane,
  NOT_FOR_SINKS,
  requireNoInterleaving,
  requireOneLane,
  through,
  throughAsync,
  Unfixed,
} from './order.mjs';
import { dueAt, expire, nextDue, NO_TIME, remove } from './state.mjs';
import { spansOf, STEPS } from './steps.mjs';
import { compute, outlineOf, sendTable, stateOf, valueIn } from './tables.mjs';
import { floorOf, latestRead, markOf, noteTime, watermarkInto } from './time.mjs';

const DAY_MS = 86_400_000;

/** The user's code threw, and the run must stop. */
export class Stopped extends Error {}

export class Pass {
  /** Whether a timer that is due was set too late for this pass to fire it. */
  leavesTimers = false;
  /** The places of the letters of table functions that are retried. */
  tableRetries = [];
  #inboxes = new Map();
  #callbacks = [];
  /** By id, each named table's entries as this pass found them. */
  #before;
  /** A drain's, as it was before this pass drew it on. */
  #horizon;

  /**
   * `run` is { saved, graph, nowMs, setsAside, isFiringCut, met }. The mode is 'read', which alone moves watermarks,
   * 'tables', 'still', 'retry', 'drain', or 'align' or 'refill', in which no timer fires. A drain gives the `name` whose turn it is, and its
   * `horizon`.
   */
  constructor(run, mode, drain) {
    Object.assign(this, run, { mode, drain });
    this.#horizon = { ...drain?.horizon };
    const tables = run.graph.nodes.filter((node) => node.name && isTable(node));
    this.#before = new Map(tables.map((node) => [node.id, new Map(stateOf(run.saved, node).values)]));
    this.setsAside ||= mode === 'retry';
  }

  /** Hands an item that comes out of a source or keyed step to its branches. */
  emit(node, { time, lanes, rank, partition }, row) {
    const updateOf = node.op === 'aggregate' ? row.key : undefined;
    this.#forward(node, { row, time, lanes, rank, partition, updateOf, path: [{ node }] });
  }

  #forward(node, item, toLate = false) {
    for (const reader of this.graph.streamReaders(node)) {
      if ((reader.node.op === 'late') === toLate) this.enter({ ...item, path: [...item.path, reader] });
    }
  }

  #setAside(reason, item) {
    const place = reason === 'error' || reason === 'unreadable' ? placeOf(this.graph, item.path) : undefined;
    this.saved.letters.push({ reason, row: item.row, time: item.time, updateOf: item.updateOf, place });
  }

  /** A retry takes the key's last row, if that is still one that threw. */
  #setAsideInTable(node, { key, row, path }) {
    const place = {
      ...surroundings(this.graph, path[0].node, node),
      outline: outlineOf(this.graph),
      id: node.id,
      key,
    };
    this.saved.letters.push({ reason: 'error', row, place });
  }

  /** Without `isSure`, the engine need not have made the call. */
  guarded(call, setAside, isSure = true) {
    try {
      return { result: call() };
    } catch (error) {
      if (error.message !== THROWN) throw error;
      if (!this.setsAside)
        throw isSure ? new Stopped() : new Unfixed('a throw on a key that may not have been written');
      return void setAside();
    }
  }

  /** Runs the last step of the item's path. */
  enter(item) {
    const { node, port } = item.path.at(-1);
    const { op } = node;
    const call = (fn) =>
      this.guarded(
        () => fn({ ...item.row }),
        () => this.#setAside('error', item),
      );
    const next = (changes) => this.#forward(node, { ...item, ...changes });
    if (op === 'sink')
      return this.saved.sinks
        .get(node.name)
        .push({ row: item.row, lanes: item.lanes.filter((lane) => !lane.startsWith(NOT_FOR_SINKS)) });
    if (op === 'late') return next();
    if (op === 'merge')
      return next({ rank: item.rank && { ...item.rank, branch: `${item.rank.branch} ${node.id}.${port}` } });
    if (op === 'processingTime') return next({ time: Math.max(this.nowMs, floorOf(this, node)) });
    if (isKeyed(node)) {
      const key = call((row) => {
        const result = compile(keyFunction(node, port))(row);
        if (node.fields && !this.graph.waits(node)) lift(node, row);
        return result;
      });
      const updateOf = isAsEmitted(item.path) ? item.updateOf : undefined;
      return key && this.inbox(node).push({ ...item, key: key.result, port, updateOf });
    }
    const called = call(compile(rowFunction(node)));
    if (!called) return;
    const { result } = called;
    if (op === 'eventTime') this.#eventTime(node, item, result);
    else if (op === 'map') next({ row: result });
    else if (op === 'mapAsync') next({ row: result, lanes: throughAsync(item) });
    else if (op === 'flatMap') result.forEach((row) => next({ row }));
    else if (result || op === 'peek') next();
  }

  #eventTime(node, item, time) {
    if (typeof time !== 'number') return this.#setAside('unreadable', item);
    if (time > this.nowMs + DAY_MS) return this.#setAside('future', item);
    // A retried row belongs to no partition.
    const { partition } = item;
    if (partition && time < Math.max(markOf(this, node, partition).watermark, floorOf(this, node))) {
      this.saved.wasLateByOthers ||= time >= markOf(this, node, partition).watermark;
      const isTaken = this.graph.readers(node).some((reader) => reader.node.op === 'late');
      return isTaken ? this.#forward(node, { ...item, time: NO_TIME }, true) : this.#setAside('late', item);
    }
    if (partition) noteTime(this, node, partition, time);
    this.#forward(node, { ...item, time });
  }

  inbox(node) {
    if (!this.#inboxes.has(node.id)) this.#inboxes.set(node.id, []);
    return this.#inboxes.get(node.id);
  }

  /** Has a state handle a timer, or a row that had waited, out of turn. */
  recall(node, timer) {
    this.inbox(node).push({ key: timer.key, lanes: [], timer });
  }

  /** Calls back with a state once it has taken this pass's rows. */
  afterRows(node, callback) {
    this.#callbacks.push({ node, callback });
  }

  lookUp(node, key, row) {
    const table = this.graph.node(node.table);
    const entry = this.saved.states.get(table.name).values.get(key);
    return { row, value: valueIn(table, entry)[0] };
  }

  finish() {
    for (const node of this.graph.nodes.filter((one) => isKeyed(one) || isComputed(one))) {
      const items = this.inbox(node);
      const before = isTable(node) && this.#before.get(node.id);
      if (isComputed(node)) {
        compute(this, node, items);
        this.#callBack(node);
      } else if (node.op !== 'query') this.#runState(node, items);
      else
        for (const item of items)
          this.emit(node, { ...item, lanes: through(node, item) }, this.lookUp(node, item.key, item.row));
      if (before) sendTable(this, node, before);
    }
    if (this.mode !== 'align' && this.mode !== 'refill') forgetWindows(this);
    return this;
  }

  #callBack(node) {
    for (const one of this.#callbacks) if (one.node === node) one.callback(stateOf(this.saved, node));
  }

  stepOf(node) {
    const { graph, nowMs, drain } = this;
    return {
      ...{ node, nowMs, ttl: graph.ttl(node), waits: graph.waits(node), hasTime: graph.hasTime(node) },
      state: this.saved.states.get(node.name),
      touched: new Map(),
      emit: (item, row) => this.emit(node, item, row),
      owes: (clock, time) => {
        this.saved.isDrained = false;
        if (drain?.name === node.name) drain.horizon[clock] = Math.max(drain.horizon[clock], time);
      },
    };
  }

  #runState(node, inbox) {
    const { graph } = this;
    const step = this.stepOf(node);
    const items = inbox.filter((item) => !item.timer);
    const recalled = inbox.filter((item) => item.timer);
    if (graph.needsArrivalOrder(node)) requireOneLane(inbox);
    if (['bolt', 'dedupe', 'countWindow', 'query'].includes(node.op)) requireNoInterleaving(items);
    const counts = ({ timer }) => STEPS[node.op].stillCounts?.(step, timer.item) ?? true;
    if (graph.needsTieOrder(node) || step.ttl || node.timer) requireOneLane(recalled.filter(counts));

    for (const item of items) {
      if (this.#isLate(step, item)) this.#setAside('late', item);
      else {
        const { key, row, time, rank, port } = item;
        this.guarded(
          () => STEPS[node.op].row(step, { key, row, time, rank, port, lanes: through(node, item) }),
          () =>
            node.op === 'table' && !node.isVersioned
              ? this.#setAsideInTable(node, item)
              : this.#setAside('error', item),
        );
      }
    }

    for (const { timer } of recalled) {
      if (counts({ timer })) this.#fire(step, timer, []);
      else this.saved.letters.push({ reason: 'late', row: timer.item.row });
    }
    this.#callBack(node);
    if (graph.keepsWatermark(node) && this.mode !== 'align' && this.mode !== 'refill') this.#moveTime(step);
    if (node.isLive) showOpenWindows(step);
    for (const [key, time] of step.touched) {
      const value = resultOf(node, step.state.values.get(key).value);
      step.emit({ time, lanes: [keyLane(node, key)] }, { key, value });
    }
  }

  #isLate({ node, state, waits }, { time }) {
    if (!waits && !['window', 'session', 'join'].includes(node.op)) return false;
    // A watermark that only the clock has moved is stored with the next commit, whenever that is.
    if (this.graph.timing(node) === 'processing' && time < this.nowMs && time < state.watermark)
      throw new Unfixed('a retried row meets a watermark that follows the clock');
    if (node.op === 'window') return spansOf(node, time).some(([, end]) => end <= state.watermark);
    return time < state.watermark;
  }

  #moveTime(step) {
    const { node, state } = step;
    const horizon = this.drain?.name === node.name ? this.#horizon : undefined;
    const watermark = horizon ? horizon.event : watermarkInto(this, node);
    const reached = horizon && step.ttl?.clock === 'event' ? latestRead(this, node) + 1 : NO_TIME;
    if (reached > state.expiredTo && reached <= state.watermark)
      throw new Unfixed('rows were read past a drained state that was out of the program');
    if (watermark > state.watermark) {
      state.watermark = watermark;
      state.expiredTo = horizon
        ? Math.max(state.expiredTo, Math.min(watermark, latestRead(this, node) + 1))
        : watermark;
    }
    const clocks = { event: state.watermark, wall: Math.max(this.nowMs, horizon?.wall ?? NO_TIME) };
    for (const [clock, time] of Object.entries(clocks)) {
      for (let timer; (timer = nextDue(state, clock, time));) this.fireInTurn(step, timer);
    }
    STEPS[node.op].closes?.(step);
    expire(step);
    this.leavesTimers ||= state.timers.some(
      (timer) => timer.clock === 'event' && dueAt(timer) <= state.watermark,
    );
  }

  fireInTurn(step, timer) {
    const { node, state } = step;
    const { clock, key, item, isTied, isTiedInKey } = timer;
    if (isTiedInKey && (item.isRight || this.graph.needsTieOrder(node)))
      throw new Unfixed('rows of one time wait in no fixed order');
    remove(state.timers, (other) => other === timer);
    const acrossKeys =
      item && !isTied && this.mode !== 'align' ? [`${this.isFiringCut ? NOT_FOR_SINKS : ''}${node.id}`] : [];
    this.#fire(step, timer, isTiedInKey ? [] : [keyLane(node, key, clock), ...acrossKeys]);
  }

  /** Releases a row that has waited, or calls `onTimer`. */
  #fire(step, timer, lanes) {
    const { node, state, hasTime } = step;
    const { key, item, clock } = timer;
    const call = () => {
      if (item) return STEPS[node.op].released(step, { ...item, lanes }, timer.lifted);
      const wallTime = hasTime ? Math.max(timer.setAt ?? NO_TIME, state.watermark) : NO_TIME;
      const time = clock === 'event' ? timer.time : wallTime;
      if (hasTime && time === NO_TIME) throw new Unfixed('a wall timer has no event time to give');
      for (const row of callBolt(step, key, time, { fired: timer })) step.emit({ time, lanes }, row);
    };
    const row = item ? item.row : { key, time: timer.time };
    this.guarded(call, () =>
      this.saved.letters.push({
        reason: 'error',
        row,
        place: { ...surroundings(this.graph, node, node), timer },
      }),
    );
  }
}
