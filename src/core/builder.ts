import { preview, refuse } from '../base/errors.ts';
import { fromBasicBolt } from './basic-bolt.ts';
import { checkFactory, checkInstance, checkName, checkWiring, readOutputs } from './check.ts';
import { checkConfig, TASKS_MAX } from './config.ts';
import { DEFAULT_STREAM } from './topology.ts';
import type {
  BasicBolt,
  Bolt,
  BoltCollector,
  Class,
  ComponentSpec,
  CustomGrouping,
  Factory,
  Grouping,
  Input,
  KeyValueState,
  Serializer,
  Spout,
  SpoutCollector,
  StatefulBolt,
  Topology,
} from './topology.ts';

const REQUIRED = {
  spout: ['nextTuple'],
  bolt: ['execute'],
  basicBolt: ['execute'],
  statefulBolt: ['execute', 'initState'],
};

interface Draft {
  readonly id: string;
  readonly kind: 'spout' | 'bolt' | 'basicBolt' | 'statefulBolt';
  readonly factory: () => Spout | Bolt | BasicBolt;
  readonly executors: number;
  readonly inputs: Input[];
  config: Record<string, unknown>;
  pinned: boolean;
}

class Declarer {
  readonly #draft: Draft;

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  addConfigurations(settings: Record<string, unknown>): this {
    const draft = this.#draft;
    draft.config = {
      ...draft.config,
      ...checkConfig(settings, `the settings of "${draft.id}"`, 'component'),
    };
    return this;
  }

  addConfiguration(key: string, value: unknown): this {
    return this.addConfigurations({ [key]: value });
  }

  /** How many instances there are. The default is one for each executor. */
  setNumTasks(tasks: number): this {
    return this.addConfiguration('topology.tasks', tasks);
  }

  setMaxTaskParallelism(tasks: number): this {
    return this.addConfiguration('topology.max.task.parallelism', tasks);
  }

  setDebug(debug: boolean): this {
    return this.addConfiguration('topology.debug', debug);
  }

  /** Keeps every task on the thread that started the topology. */
  pinToMainThread(): this {
    this.#draft.pinned = true;
    return this;
  }
}

export class SpoutDeclarer extends Declarer {
  setMaxSpoutPending(trees: number): this {
    return this.addConfiguration('topology.max.spout.pending', trees);
  }
}

export class BoltDeclarer extends Declarer {
  readonly #inputs: Input[];

  constructor(draft: Draft) {
    super(draft);
    this.#inputs = draft.inputs;
  }

  /** How many async `execute` calls one task may have under way. Above 1, they may finish out of order. */
  setConcurrency(calls: number): this {
    return this.addConfiguration('topology.bolt.concurrency', calls);
  }

  shuffleGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'shuffle' });
  }

  localOrShuffleGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'localOrShuffle' });
  }

  noneGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'none' });
  }

  allGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'all' });
  }

  globalGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'global' });
  }

  directGrouping(component: string, stream?: string): this {
    return this.#subscribe(component, stream, { kind: 'direct' });
  }

  fieldsGrouping(component: string, fields: readonly string[], stream?: string): this;
  fieldsGrouping(component: string, stream: string, fields: readonly string[]): this;
  fieldsGrouping(component: string, a: readonly string[] | string, b?: readonly string[] | string): this {
    const [fields, stream] = streamLast<readonly string[]>(a, b);
    return this.#subscribe(component, stream, { kind: 'fields', fields });
  }

  partialKeyGrouping(component: string, fields: readonly string[], stream?: string): this;
  partialKeyGrouping(component: string, stream: string, fields: readonly string[]): this;
  partialKeyGrouping(component: string, a: readonly string[] | string, b?: readonly string[] | string): this {
    const [fields, stream] = streamLast<readonly string[]>(a, b);
    return this.#subscribe(component, stream, { kind: 'partialKey', fields });
  }

  /** The factory is called once for each sending task. */
  customGrouping(component: string, factory: Factory<CustomGrouping>, stream?: string): this {
    checkFactory(factory, `the custom grouping on "${component}"`);
    checkInstance(factory(), ['chooseTasks'], `the custom grouping on "${component}"`);
    return this.#subscribe(component, stream, { kind: 'custom', create: factory });
  }

  #subscribe(component: string, stream: string | undefined, grouping: Grouping): this {
    this.#inputs.push({ component, stream: stream ?? DEFAULT_STREAM, grouping });
    return this;
  }
}

/** Storm puts the stream before the fields, so both orders are taken. */
function streamLast<T>(a: T | string, b: T | string | undefined): [T, string | undefined] {
  return (typeof a === 'string' && Array.isArray(b) ? [b, a] : [a, b]) as [T, string | undefined];
}

export class TopologyBuilder {
  readonly #drafts = new Map<string, Draft>();
  readonly #serializers = new Map<Class, Serializer>();

  setSpout(id: string, factory: Factory<Spout, { collector: SpoutCollector }>, executors = 1): SpoutDeclarer {
    return new SpoutDeclarer(this.#add(id, 'spout', factory, executors));
  }

  setBolt(id: string, factory: Factory<Bolt, { collector: BoltCollector }>, executors = 1): BoltDeclarer {
    return new BoltDeclarer(this.#add(id, 'bolt', factory, executors));
  }

  /** A bolt that anchors and acks by itself, and fails its tuple by throwing `FailedError`. */
  setBasicBolt(id: string, factory: Factory<BasicBolt>, executors = 1): BoltDeclarer {
    return new BoltDeclarer(this.#add(id, 'basicBolt', factory, executors));
  }

  /** A bolt with a checkpointed map. Its acks wait for the checkpoint that holds their changes. */
  setStatefulBolt(
    id: string,
    factory: Factory<StatefulBolt, { collector: BoltCollector; state: KeyValueState }>,
    executors = 1,
  ): BoltDeclarer {
    return new BoltDeclarer(this.#add(id, 'statefulBolt', factory, executors));
  }

  /** Lets instances of exactly this class cross threads, at any depth in a tuple. */
  registerSerializer<T, Data>(type: Class<T>, serializer: Serializer<T, Data>): this {
    if (typeof type !== 'function')
      refuse('BAD_TOPOLOGY', `registerSerializer takes a class first, not ${preview(type)}.`);
    checkInstance(serializer, ['serialize', 'deserialize'], `the serializer of ${type.name}`);
    this.#serializers.set(type, serializer);
    return this;
  }

  /** Checks the wiring. Each factory is called once here, to read its `outputs`. */
  createTopology(config: Record<string, unknown> = {}): Topology {
    const components = [...this.#drafts.values()].map(finish);
    checkWiring(components);
    return Object.freeze({
      kind: 'leister.topology',
      components,
      serializers: new Map(this.#serializers),
      config: checkConfig(config, 'createTopology'),
    });
  }

  #add(id: string, kind: Draft['kind'], factory: Draft['factory'], executors: number): Draft {
    checkName(id, 'A component id');
    if (this.#drafts.has(id)) refuse('BAD_TOPOLOGY', `Two components have the id "${id}". Rename one.`);
    checkFactory(factory, `"${id}"`);
    if (!Number.isInteger(executors) || executors < 1 || executors > TASKS_MAX) {
      refuse(
        'BAD_TOPOLOGY',
        `"${id}" asks for ${preview(executors)} executors. Give a whole number from 1 to ${TASKS_MAX}.`,
      );
    }
    const draft: Draft = { id, kind, factory, executors, inputs: [], config: {}, pinned: false };
    this.#drafts.set(id, draft);
    return draft;
  }
}

function finish({ id, kind, factory, executors, inputs, config, ...draft }: Draft): ComponentSpec {
  const sample = factory();
  checkInstance(sample, REQUIRED[kind], `"${id}"`);
  if (kind !== 'statefulBolt' && kind !== 'spout' && 'initState' in sample) {
    refuse(
      'BAD_TOPOLOGY',
      `"${id}" has initState, which is called only for a stateful bolt. Add it with setStatefulBolt.`,
    );
  }
  const own = checkConfig(sample.getComponentConfiguration?.() ?? {}, `the settings of "${id}"`, 'component');
  const streams = readOutputs(id, sample.outputs);
  const pinned = draft.pinned || (kind === 'spout' && (sample as Spout).pinned === true);
  const base = { id, executors, pinned, streams, inputs: [...inputs], config: { ...own, ...config } };
  if (kind === 'basicBolt')
    return { ...base, kind: 'bolt', create: () => fromBasicBolt(factory() as BasicBolt) };
  return { ...base, kind, create: factory } as ComponentSpec;
}
