import type { Config } from '../core/config.ts';
import { ACKER_COMPONENT, type ComponentSpec, type Topology } from '../core/topology.ts';

export interface TaskSpec {
  /** From 1, in the order of declaration, with the ackers last. */
  readonly taskId: number;
  readonly taskIndex: number;
  readonly componentId: string;
  /** Undefined for an acker. */
  readonly component: ComponentSpec | undefined;
}

export interface Layout {
  readonly tasks: readonly TaskSpec[];
  tasksOf(componentId: string): readonly number[];
  componentOf(taskId: number): string | undefined;
}

/** The topology's tasks. Every worker computes the same, and a rebalance never changes them. */
export function layoutOf(topology: Topology, config: Config): Layout {
  const tasks: TaskSpec[] = [];
  const ids = new Map<string, readonly number[]>();
  const add = (componentId: string, count: number, component?: ComponentSpec): void => {
    const own: number[] = [];
    for (let taskIndex = 0; taskIndex < count; taskIndex++) {
      own.push(tasks.push({ taskId: tasks.length + 1, taskIndex, componentId, component }));
    }
    ids.set(componentId, Object.freeze(own));
  };
  for (const component of topology.components) {
    const own = configOf(component, config);
    const wanted = own['topology.tasks'] ?? component.executors;
    add(component.id, Math.min(wanted, own['topology.max.task.parallelism'] ?? Infinity), component);
  }
  add(ACKER_COMPONENT, config['topology.acker.executors'] ?? config['topology.workers']);
  return {
    tasks,
    tasksOf: (componentId) => ids.get(componentId) ?? [],
    componentOf: (taskId) => tasks[taskId - 1]?.componentId,
  };
}

export function configOf(component: ComponentSpec, config: Config): Config {
  if (Object.keys(component.config).length === 0 && Object.isFrozen(config)) return config;
  return Object.freeze({ ...config, ...component.config });
}

/** For each component, the subscribers that close a cycle. Without these edges the topology has none. */
export function feedbackEdges({ components }: Topology): ReadonlyMap<string, ReadonlySet<string>> {
  const feedback = new Map<string, Set<string>>();
  const path = new Set<string>();
  const visit = (id: string): void => {
    if (feedback.has(id)) return;
    feedback.set(id, new Set());
    path.add(id);
    for (const next of components) {
      if (!next.inputs.some((input) => input.component === id)) continue;
      if (path.has(next.id)) feedback.get(id)!.add(next.id);
      else visit(next.id);
    }
    path.delete(id);
  };
  for (const { id } of [...components.filter(({ kind }) => kind === 'spout'), ...components]) visit(id);
  return feedback;
}
