import type { Clock, Random } from '../base/clock.ts';
import type { PortableError } from '../base/errors.ts';
import type { Config } from '../core/config.ts';
import type { IdSource } from '../core/ids.ts';
import type { Topology } from '../core/topology.ts';
import type { Layout } from './layout.ts';
import type { Message, TreeMessage } from './messages.ts';
import type { Roots } from './roots.ts';
import type { Scheduler } from './scheduler.ts';
import type { TraceEvent } from './trace.ts';

export interface TaskRef {
  readonly componentId: string;
  readonly taskId: number;
}

/** What a worker tells its host, as plain data. */
export type Report =
  | (TaskRef & {
      readonly kind: 'error';
      readonly timeMs: number;
      readonly error: PortableError;
      readonly fatal?: boolean;
    })
  | (TaskRef & { readonly kind: 'debug'; readonly text: string })
  | { readonly kind: 'trace'; readonly trace: TraceEvent };

/** An encoded key with its encoded value, or with null when it was deleted. */
export type StateChange = readonly [key: string, value: string | null];

/** Where the tasks of stateful bolts keep their maps. */
export interface Checkpoints {
  /** Also fences whichever instance of the task loaded before. */
  load(taskId: number): Promise<{ readonly lease: number; readonly entries: readonly StateChange[] }>;
  commit(taskId: number, lease: number, changes: readonly StateChange[]): Promise<void>;
}

/** What the tasks of one worker share. */
export interface Runtime {
  readonly topology: Topology;
  readonly config: Config;
  readonly layout: Layout;
  readonly feedback: ReadonlyMap<string, ReadonlySet<string>>;
  readonly ackers: readonly number[];
  readonly clock: Clock;
  readonly random: Random;
  readonly ids: IdSource;
  readonly roots: Roots;
  readonly scheduler: Scheduler;
  readonly checkpoints: Checkpoints | undefined;
  isLocal(taskId: number): boolean;
  send(message: Message): void;
  tellAcker(
    kind: TreeMessage['kind'],
    from: number,
    rootHigh: number,
    rootLow: number,
    xorHigh: number,
    xorLow: number,
  ): void;
  report(report: Report): void;
  /** Ends the worker. */
  crash(error: unknown, task: TaskRef): void;
  crashed(): boolean;
}
