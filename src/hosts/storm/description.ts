// A topology as Storm is told of it. Tasks route their own tuples, so to Storm every stream is direct.
import { refuse } from '../../base/errors.ts';
import type { Config } from '../../core/config.ts';
import type { ComponentSpec, Topology } from '../../core/topology.ts';
import { layoutOf } from '../../engine/layout.ts';

/** A `ShellComponent`, with what Thrift's `ComponentCommon` holds. */
export interface StormComponent {
  readonly id: string;
  readonly kind: 'spout' | 'bolt';
  readonly parallelism: number;
  readonly conf: Readonly<Record<string, unknown>>;
  /** All are direct. */
  readonly streams: readonly { readonly id: string; readonly fields: readonly string[] }[];
  /** All have the direct grouping. */
  readonly inputs: readonly { readonly component: string; readonly stream: string }[];
}

export interface StormTopology {
  readonly name: string;
  /** Storm shows and logs it, so it holds nothing of the user's but what was given as Storm's own settings. */
  readonly conf: Readonly<Record<string, unknown>>;
  /** Every component's `execution_command` and `script`. */
  readonly command: readonly [program: string, script: string];
  readonly components: readonly StormComponent[];
}

/** Carries probes downstream and credits upstream. */
export const CREDIT_STREAM = 'leister-flow';
/** In a component's conf: a task must speak as a spout or a bolt before it has loaded the program. */
export const ROLE_KEY = 'leister.role';
export const LAUNCHER_FILE = 'leister.sh';
export const BUNDLE_FILE = 'task.mjs';
export const INPUT_FD = 4;
export const OUTPUT_FD = 3;

/** Moves the protocol off the standard streams, where a native module or a child process could break it. */
export const LAUNCHER: string = `exec "\${LEISTER_NODE:-node}" --enable-source-maps ${BUNDLE_FILE} ${OUTPUT_FD}>&1 ${INPUT_FD}<&0 1>&2 </dev/null\n`;

/** Storm's timeout only clears away trees that their spout has already given up. */
const TIMEOUT_MARGIN_SECS = 2;

/** Tasks depend on these, so they cannot be given as Storm's own settings. */
const RESERVED = [
  'topology.name',
  'topology.workers',
  'topology.tasks',
  'topology.max.task.parallelism',
  'topology.max.spout.pending',
  'topology.message.timeout.secs',
  'topology.enable.message.timeouts',
  'topology.tick.tuple.freq.secs',
  'topology.multilang.serializer',
];

/**
 * The component in whose process this one runs: itself, unless it is pinned and hears only from one pinned spout.
 * That keeps a pinned source and the coordinator on one instance.
 */
export function hostOf(topology: Topology, config: Config, component: ComponentSpec): ComponentSpec {
  const senders = new Set(component.inputs.map((input) => input.component));
  const spout = topology.components.find(({ id, kind }) => kind === 'spout' && senders.has(id));
  if (!component.pinned || senders.size !== 1 || !spout?.pinned) return component;
  return layoutOf(topology, config).tasksOf(spout.id).length === 1 ? spout : component;
}

export function describeTopology(
  topology: Topology,
  config: Config,
  stormConf: Readonly<Record<string, unknown>> = {},
): StormTopology {
  const layout = layoutOf(topology, config);
  const hosts = new Map(topology.components.map((one) => [one.id, hostOf(topology, config, one)]));
  const hosted = topology.components.filter((one) => hosts.get(one.id) === one);
  const edges = hosted.flatMap((to) =>
    to.inputs.map(({ component, stream }) => ({ from: hosts.get(component)!, to, stream })),
  );
  const components = hosted.map((own): StormComponent => {
    const streams = topology.components.flatMap((one) =>
      hosts.get(one.id) === own ? [...one.streams.keys()] : [],
    );
    const inputs = edges.flatMap(({ from, to, stream }) => [
      ...(to === own ? [stream, CREDIT_STREAM].map((id) => ({ component: from.id, stream: id })) : []),
      ...(from === own && own.kind !== 'spout' ? [{ component: to.id, stream: CREDIT_STREAM }] : []),
    ]);
    const tasks = layout.tasksOf(own.id).length;
    const kind = own.kind === 'spout' ? 'spout' : 'bolt';
    return {
      id: own.id,
      kind,
      parallelism: tasks,
      conf: { 'topology.tasks': tasks, [ROLE_KEY]: kind },
      streams: [...new Set([...streams, CREDIT_STREAM])].map((id) => ({ id, fields: ['payload'] })),
      inputs: [...new Map(inputs.map((input) => [JSON.stringify(input), input])).values()],
    };
  });
  return {
    name: config['topology.name'].replace(/[/.:\\]/g, '-'),
    conf: confOf(config, stormConf),
    command: ['sh', LAUNCHER_FILE],
    components,
  };
}

function confOf(config: Config, stormConf: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const reserved = RESERVED.find((key) => key in stormConf);
  if (reserved !== undefined || stormConf['topology.acker.executors'] === 0) {
    refuse(
      'USAGE',
      `${reserved ?? 'topology.acker.executors=0'} cannot be handed to Storm, because the tasks depend on it. ` +
        'If Leister has such a setting, give it with --conf.',
    );
  }
  return {
    // Credits reach a spout as acks, so Storm has ackers even when the topology tracks nothing.
    'topology.acker.executors': config['topology.acker.executors'] || config['topology.workers'],
    ...stormConf,
    'topology.workers': config['topology.workers'],
    'topology.message.timeout.secs': Math.ceil(config['topology.message.timeout.secs']) + TIMEOUT_MARGIN_SECS,
    'topology.enable.message.timeouts': config['topology.enable.message.timeouts'],
    // The tasks do these themselves, whatever the cluster's defaults are.
    'topology.max.spout.pending': null,
    'topology.max.task.parallelism': null,
    'topology.tick.tuple.freq.secs': null,
  };
}
