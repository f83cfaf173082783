// Watermarks, as docs/reference/time.md has them. A watermark on its way is { time, isIdle }.
import { dueAt, NO_TIME } from './state.mjs';

const STILL = { time: NO_TIME };

const markName = ({ saved }, node, { source }) => saved.markNames.get(`${source} ${node.id}`);

/** A partition's { watermark, latest } under one eventTime. */
export const markOf = (run, node, partition) =>
  partition.marks.get(markName(run, node, partition)) ?? { watermark: NO_TIME, latest: NO_TIME };

export function noteTime(run, node, partition, time) {
  const { watermark, latest } = markOf(run, node, partition);
  const mark = { watermark: Math.max(watermark, time - node.lag), latest: Math.max(latest, time) };
  partition.marks.set(markName(run, node, partition), mark);
}

function least(watermarks) {
  const active = watermarks.filter(({ isIdle }) => !isIdle).map(({ time }) => time);
  return active.length > 0
    ? { time: Math.min(...active) }
    : { time: Math.max(...watermarks.map(({ time }) => time)), isIdle: true };
}

function partitionsAbove({ graph, saved }, node) {
  const sources = graph.above(node).filter(({ op }) => op === 'source');
  return sources.flatMap(({ name }) => [...saved.sources.get(name).values()]);
}

function watermarkOut(pass, node) {
  const { graph, saved, nowMs, mode } = pass;
  if (node.op === 'source' || node.op === 'late') return STILL;
  if (node.op === 'processingTime') return mode === 'read' || mode === 'tables' ? { time: nowMs } : STILL;
  if (node.op === 'eventTime') {
    const of = (partition) => ({
      time: markOf(pass, node, partition).watermark,
      isIdle: !partition.hasMore && nowMs - partition.activeMs >= node.idleAfter,
    });
    return mode === 'read' ? least(partitionsAbove(pass, node).map(of)) : STILL;
  }
  if (!graph.keepsWatermark(node)) return least(graph.inputs(node).map((input) => watermarkOut(pass, input)));
  // In a drain each state waits for its own turn. Otherwise no watermark overtakes a timer that may still emit.
  const { watermark, timers } = saved.states.get(node.name);
  const unfired = timers.filter(({ clock }) => clock === 'event').map((timer) => dueAt(timer) - 1);
  return mode === 'drain' ? STILL : { time: Math.min(watermark, ...unfired) };
}

export const watermarkInto = (pass, node) =>
  least(pass.graph.inputs(node).map((input) => watermarkOut(pass, input))).time;

/** The highest watermark of the states that go by the time which this node gives. */
export function floorOf({ graph, saved }, node) {
  const states = graph.timedBy(node).filter((other) => graph.keepsWatermark(other));
  return Math.max(...states.map(({ name }) => saved.states.get(name).watermark));
}

/** The latest time of a row that was on time, upstream of a state. */
export function latestRead(run, node) {
  const givers = run.graph.all('eventTime').filter((giver) => run.graph.timedBy(giver).includes(node));
  return Math.max(
    ...givers.flatMap((giver) =>
      partitionsAbove(run, giver).map((partition) => markOf(run, giver, partition).latest),
    ),
  );
}
