import { distance } from 'fastest-levenshtein';
import { preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';

interface Settings {
  readonly 'topology.name': string;
  readonly 'topology.workers': number;
  readonly 'topology.tasks': number | null;
  readonly 'topology.max.task.parallelism': number | null;
  readonly 'topology.acker.executors': number | null;
  readonly 'topology.message.timeout.secs': number;
  readonly 'topology.enable.message.timeouts': boolean;
  readonly 'topology.max.spout.pending': number | null;
  readonly 'topology.spout.wait.max.ms': number;
  readonly 'topology.tick.tuple.freq.secs': number | null;
  readonly 'topology.bolt.concurrency': number;
  readonly 'topology.executor.receive.buffer.size': number;
  readonly 'topology.transfer.batch.size': number;
  readonly 'topology.state.checkpoint.interval.ms': number;
  readonly 'topology.worker.timeout.secs': number;
  readonly 'topology.worker.max.restarts': number;
  readonly 'topology.worker.restart.backoff.ms': number;
  readonly 'topology.debug': boolean;
  readonly 'topology.trace.sample.rate': number;
}

/** Every `topology.*` setting, checked, and any other key as it was given. */
export type Config = Settings & Readonly<Record<string, unknown>>;

interface Type {
  readonly wanted: string;
  accepts(value: unknown): boolean;
}

const between = (wanted: string, min: number, max: number, whole = false): Type => ({
  wanted,
  accepts: (value) =>
    typeof value === 'number' && value >= min && value <= max && (!whole || Number.isInteger(value)),
});
const whole = (min: number, max = 2 ** 31 - 1): Type =>
  between(`a whole number from ${min} to ${max}`, min, max, true);
const seconds = between('a number of seconds from 0.001 to 1000000000', 0.001, 1e9);
const flag: Type = { wanted: 'true or false', accepts: (value) => typeof value === 'boolean' };
const text: Type = { wanted: 'text', accepts: (value) => typeof value === 'string' && value !== '' };

export const TASKS_MAX = 10_000;

type Rule<T> = readonly [fallback: T, type: Type, scope?: 'component'];

const RULES: { readonly [K in keyof Settings]: Rule<Settings[K]> } = {
  'topology.name': ['topology', text],
  'topology.workers': [1, whole(1, 256)],
  'topology.tasks': [null, whole(1, TASKS_MAX), 'component'],
  'topology.max.task.parallelism': [null, whole(1), 'component'],
  'topology.acker.executors': [null, whole(0, 256)],
  'topology.message.timeout.secs': [30, seconds],
  'topology.enable.message.timeouts': [true, flag],
  'topology.max.spout.pending': [null, whole(1), 'component'],
  'topology.spout.wait.max.ms': [50, whole(1), 'component'],
  'topology.tick.tuple.freq.secs': [null, seconds, 'component'],
  'topology.bolt.concurrency': [1, whole(1), 'component'],
  'topology.executor.receive.buffer.size': [1024, whole(2)],
  'topology.transfer.batch.size': [256, whole(1)],
  'topology.state.checkpoint.interval.ms': [1000, whole(1), 'component'],
  'topology.worker.timeout.secs': [30, seconds],
  'topology.worker.max.restarts': [5, whole(0)],
  'topology.worker.restart.backoff.ms': [100, whole(0)],
  'topology.debug': [false, flag, 'component'],
  'topology.trace.sample.rate': [0, between('a number from 0 to 1', 0, 1), 'component'],
};

const rules = new Map<string, Rule<unknown>>(Object.entries(RULES));

function hasMisspeltPrefix(key: string): boolean {
  const [prefix, ...rest] = key.toLowerCase().split(/[._]/);
  return rules.has(['topology', ...rest].join('.')) && distance(prefix!, 'topology') <= 2;
}

/** One layer's settings, checked. `where` names it in errors. An `undefined` value sets nothing. */
export function checkConfig(layer: unknown, where: string, scope?: 'component'): Partial<Config> {
  const badConfig = (problem: string): never => refuse('BAD_CONFIG', `In ${where}, ${problem}`);
  if (typeof layer !== 'object' || layer === null || Array.isArray(layer)) {
    return badConfig(`expected keys with values, but found ${preview(layer)}.`);
  }
  const entries = Object.entries(layer).filter(([, value]) => value !== undefined);
  for (const [key, value] of entries) {
    if (key === 'topology') badConfig('write each key in full, such as "topology.workers", without nesting.');
    if (!key.startsWith('topology.') && !hasMisspeltPrefix(key)) continue;
    const [fallback, type, allowed] =
      rules.get(key) ??
      badConfig(`${JSON.stringify(key)} is not a setting. ${offerNearest(key, rules.keys())}`);
    if (scope && scope !== allowed)
      badConfig(`"${key}" cannot be set for one component. Set it for the topology.`);
    if (!type.accepts(value) && !(value === null && fallback === null)) {
      badConfig(`"${key}" is ${preview(value)}, but must be ${type.wanted}.`);
    }
  }
  return Object.fromEntries(entries);
}

/** The defaults, overlaid by each layer in turn. */
export function resolveConfig(...layers: Record<string, unknown>[]): Config {
  const defaults = [...rules].map(([key, [fallback]]) => [key, fallback]);
  const given = layers.flatMap((layer) => Object.entries(checkConfig(layer, 'the configuration')));
  return Object.freeze(Object.fromEntries([...defaults, ...given])) as Config;
}

/** How long a tuple tree may take: for ever, when timeouts are off. */
export function messageTimeoutMs(config: Config): number {
  return config['topology.enable.message.timeouts']
    ? config['topology.message.timeout.secs'] * 1000
    : Infinity;
}
