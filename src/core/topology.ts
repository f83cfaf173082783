import type { Clock } from '../base/clock.ts';
import type { Config } from './config.ts';

/** A tuple's fields by name. They are declared as strings, so their types are not known here. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Values = Record<string, any>;

/** A component's streams, each with its fields. The stream used when none is named is `default`. */
export type Outputs = Readonly<
  Record<string, readonly string[] | { readonly fields: readonly string[]; readonly direct?: boolean }>
>;

export interface Tuple {
  /** Shared with other receivers on the same thread: read it, do not change it. */
  readonly values: Values;
  readonly stream: string;
  readonly sourceComponent: string;
  readonly sourceTask: number;
  /** Set when the tuple belongs to a traced tree. */
  readonly traceId?: string | undefined;
}

export interface TaskContext {
  readonly taskId: number;
  /** This task's place among its component's tasks, from 0. */
  readonly taskIndex: number;
  readonly componentId: string;
  /** The topology's configuration, with this component's own on top. */
  readonly config: Config;
  /** The host's time and timers. */
  readonly clock: Clock;
  /** Aborts when this task begins to stop. */
  readonly signal: AbortSignal;
  /** A component's task ids, sorted. */
  tasksOf(componentId: string): readonly number[];
  componentOf(taskId: number): string | undefined;
  /** `read` is called whenever the topology's statistics are asked for. */
  registerMetric(name: string, read: () => number): void;
}

export interface EmitOptions {
  readonly stream?: string;
  /** The receiver, on a direct stream. */
  readonly task?: number;
}

export interface SpoutEmitOptions extends EmitOptions {
  /** Handed back to `ack` or `fail`. Without it the tuple is not tracked. */
  readonly messageId?: unknown;
  /** Traces this tuple's tree under the given id. */
  readonly traceId?: string;
}

export interface BoltEmitOptions extends EmitOptions {
  /** The inputs whose trees the new tuple joins. */
  readonly anchors?: readonly Tuple[];
}

export interface SpoutCollector {
  /** Returns the tasks that the tuple went to. */
  emit(values: Values, options?: SpoutEmitOptions): readonly number[];
  reportError(error: unknown): void;
}

export interface BoltCollector {
  /** Returns the tasks that the tuple went to. */
  emit(values: Values, options?: BoltEmitOptions): readonly number[];
  /** Only the first `ack` or `fail` of a tuple counts. */
  ack(tuple: Tuple): void;
  fail(tuple: Tuple): void;
  resetTimeout(tuple: Tuple): void;
  reportError(error: unknown): void;
}

export interface BasicCollector {
  /** Anchored to the tuple being executed. */
  emit(values: Values, options?: EmitOptions): readonly number[];
  resetTimeout(): void;
  reportError(error: unknown): void;
}

// Callbacks return `unknown`: a promise is awaited, and anything else is ignored.
interface Component {
  readonly outputs?: Outputs | undefined;
  getComponentConfiguration?(): Record<string, unknown>;
}

export interface Spout extends Component {
  /** As `pinToMainThread`, for a spout that works nowhere else. */
  readonly pinned?: boolean | undefined;
  open?(context: TaskContext, collector: SpoutCollector): unknown;
  /** Its promise may stay pending until there is input; `ack` and `fail` are called meanwhile. */
  nextTuple(): unknown;
  ack?(messageId: Values[string]): unknown;
  fail?(messageId: Values[string]): unknown;
  activate?(): unknown;
  deactivate?(): unknown;
  close?(): unknown;
}

export interface Bolt extends Component {
  prepare?(context: TaskContext, collector: BoltCollector): unknown;
  execute(tuple: Tuple, collector: BoltCollector): unknown;
  cleanup?(): unknown;
}

export interface BasicBolt extends Component {
  prepare?(context: TaskContext): unknown;
  execute(tuple: Tuple, collector: BasicCollector): unknown;
  cleanup?(): unknown;
}

/** One task's checkpointed map. A change counts once it is passed to `set`. */
export interface KeyValueState<K = Values[string], V = Values[string]> extends Iterable<[K, V]> {
  readonly size: number;
  get(key: K): V | undefined;
  get(key: K, fallback: V): V;
  has(key: K): boolean;
  set(key: K, value: V): void;
  /** Storm's name for `set`. */
  put(key: K, value: V): void;
  delete(key: K): boolean;
}

export interface StatefulBolt extends Bolt {
  /** Called after `prepare` and before the first tuple, with the last checkpoint's contents. */
  initState(state: KeyValueState): unknown;
  /** Called before each checkpoint that has something to store or ack. */
  preCommit?(): unknown;
}

/** Makes one instance for each task. In an object literal, `this` may hold any field. */
export type Factory<T, Fields = unknown> = () => T & ThisType<T & Fields & Values>;

export interface CustomGrouping {
  prepare?(context: TaskContext, targetTasks: readonly number[]): void;
  chooseTasks(taskId: number, values: Values): readonly number[];
}

export type Grouping =
  | { readonly kind: 'shuffle' | 'localOrShuffle' | 'none' | 'all' | 'global' | 'direct' }
  | { readonly kind: 'fields' | 'partialKey'; readonly fields: readonly string[] }
  | { readonly kind: 'custom'; readonly create: () => CustomGrouping };

export interface Input {
  readonly component: string;
  readonly stream: string;
  readonly grouping: Grouping;
}

export interface StreamSpec {
  readonly fields: readonly string[];
  readonly direct: boolean;
}

interface ComponentBase {
  readonly id: string;
  readonly executors: number;
  readonly pinned: boolean;
  readonly streams: ReadonlyMap<string, StreamSpec>;
  readonly inputs: readonly Input[];
  /** The component's own settings, then those of `addConfiguration`. */
  readonly config: Partial<Config>;
}

export type ComponentSpec = ComponentBase &
  (
    | { readonly kind: 'spout'; readonly create: () => Spout }
    | { readonly kind: 'bolt'; readonly create: () => Bolt }
    | { readonly kind: 'statefulBolt'; readonly create: () => StatefulBolt }
  );

/** Carries instances of a user's class between threads. */
export interface Serializer<T = Values[string], Data = Values[string]> {
  serialize(value: T): Data;
  deserialize(data: Data): T;
}

export type Class<T = unknown> = abstract new (...args: never[]) => T;

/** Made by `TopologyBuilder.createTopology`. */
export interface Topology {
  readonly kind: 'leister.topology';
  readonly components: readonly ComponentSpec[];
  readonly serializers: ReadonlyMap<Class, Serializer>;
  /** What `createTopology` was given. */
  readonly config: Partial<Config>;
}

export const DEFAULT_STREAM = 'default';
export const SYSTEM_COMPONENT = '__system';
export const TICK_STREAM = '__tick';
export const ACKER_COMPONENT = '__acker';

export function isTopology(value: unknown): value is Topology {
  return (value as Partial<Topology> | null | undefined)?.kind === 'leister.topology';
}

export function isTick(tuple: Tuple): boolean {
  return tuple.stream === TICK_STREAM;
}
