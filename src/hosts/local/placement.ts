import type { Topology } from '../../core/topology.ts';
import type { Layout } from '../../engine/layout.ts';

/** Where a task runs: a thread's number from 0, or this for the thread that started the topology. */
export const MAIN = -1;

export interface Shape {
  readonly threads: number;
  /** Executor counts by component, in place of the topology's own. */
  readonly executors?: ReadonlyMap<string, number>;
  /** Deals all executors round the threads, as Storm does. Otherwise each component begins at thread 0. */
  readonly spread?: boolean;
}

/** Each task's home, indexed by task id. */
export function place(topology: Topology, layout: Layout, { threads, executors, spread }: Shape): number[] {
  const spoutsPinned = topology.components.every(({ kind, pinned }) => kind !== 'spout' || pinned);
  const homes = [MAIN];
  let first = 0;
  for (const { taskIndex, componentId, component } of layout.tasks) {
    if (threads === 0 || (component?.pinned ?? spoutsPinned)) {
      homes.push(MAIN);
      continue;
    }
    const tasks = layout.tasksOf(componentId).length;
    const count = Math.min(tasks, executors?.get(componentId) ?? component?.executors ?? tasks);
    homes.push((first + (taskIndex % count)) % threads);
    if (spread && taskIndex === tasks - 1) first += count;
  }
  return homes;
}

/** Equal on two threads only if they built the same topology. */
export function fingerprint(topology: Topology): string {
  return JSON.stringify([
    topology.components.map(({ id, kind, executors, streams, inputs, config }) => [
      [id, kind, executors, config['topology.tasks'], config['topology.max.task.parallelism']],
      [...streams],
      inputs,
    ]),
    [...topology.serializers.keys()].map(({ name }) => name),
  ]);
}
