import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { option } from '../../base/spelling.ts';
import { defaultSettings, settingsFrom, wholeNumber, type Settings } from '../../batch/settings.ts';
import { resolveConfig, type Config } from '../../core/config.ts';
import { redact } from '../../io/redact.ts';
import type { StartOptions } from './job.ts';

type Rule = readonly [fits: (value: unknown) => boolean, wanted: string];

const isText = (value: unknown): boolean => typeof value === 'string';
const isName = (value: unknown): boolean => isText(value) && value !== '';
const isObjectOf = (value: unknown, fits: Rule[0]): boolean =>
  typeof value === 'object' &&
  value !== null &&
  !(Symbol.iterator in value) &&
  Object.values(value).every(fits);

/** Programs give `1` or a variable of the environment, so only text that says no and would count as yes is refused. */
const SWITCH: Rule = [
  (value) => !(isText(value) && /^(false|no|off|0)$/i.test(String(value))),
  'true or false',
];
/** These have always taken `null` for the default. */
const NULLABLE = ['state', 'workers', 'onNotice'];
const COUNT: Rule = [
  (value) => Number.isSafeInteger(value) && Number(value) >= 1,
  'a whole number, 1 or more',
];
const NAMES: Rule = [(value) => Array.isArray(value) && value.every(isName), 'an array of names'];

const RULES: Record<keyof StartOptions, Rule> = {
  state: [isText, "a file's path or a server's URL, as a string"],
  args: [(value) => isObjectOf(value, () => true), "an object such as { name: 'value' }"],
  follow: SWITCH,
  drain: SWITCH,
  workers: COUNT,
  batchSize: COUNT,
  conf: [(value) => isObjectOf(value, () => true), 'an object of settings'],
  onError: [(value) => value === 'stop' || value === 'dead-letter', "'stop' or 'dead-letter'"],
  from: [isName, "a savepoint's path, as a string"],
  overwrite: SWITCH,
  reset: NAMES,
  rename: [(value) => isObjectOf(value, isName), "an object such as { old: 'new' }"],
  rebuild: NAMES,
  retryDeadLetters: SWITCH,
  standby: SWITCH,
  onNotice: [(value) => typeof value === 'function', 'a function'],
};

/** A value of another type would be taken for what it is not, as `drain: 'false'` for a drain. */
function checkTypes(options: StartOptions): void {
  checkOptions(options, Object.keys(RULES), 'start');
  for (const [name, [fits, wanted]] of Object.entries(RULES)) {
    const value: unknown = options[name as keyof StartOptions];
    if (value === undefined || (value === null && NULLABLE.includes(name)) || fits(value)) continue;
    // An object may hold a password.
    const isSecret = typeof value === 'object' && value !== null && ['state', 'args', 'from'].includes(name);
    refuse('USAGE', `${name} is ${isSecret ? 'of the wrong type' : redact(preview(value))}. Give ${wanted}.`);
  }
}

/** Checks a run's options, before anything is opened. */
export function resolveOptions(
  options: StartOptions,
  sliceMs = 0,
): {
  settings: Settings;
  config: Config;
  workers: number;
} {
  checkTypes(options);
  const { follow = false, drain = false, onError = 'stop', retryDeadLetters = false, conf = {} } = options;
  if (follow && drain)
    refuse(
      'USAGE',
      `${option({ drain: true })} says that the input ends here, and ${option({ follow: true })} that it goes on. Choose one.`,
    );
  if (options.overwrite && options.from === undefined)
    refuse('USAGE', `${option({ overwrite: true })} goes with ${option({ from: 'SAVEPOINT' })}.`);
  if (options.standby && (options.from !== undefined || options.reset?.length)) {
    refuse(
      'USAGE',
      `A standby takes neither ${option('reset')} nor ${option('from')}, since it would discard the state again at every takeover. ` +
        `Stop the replicas, do that in one run without ${option({ standby: true })}, and start them again.`,
    );
  }
  // A pipeline's tuples are whole chunks, so each leaves for its thread at once.
  const config = resolveConfig({ 'topology.transfer.batch.size': 1 }, conf);
  if (config['topology.acker.executors'] === 0) {
    refuse(
      'USAGE',
      'A pipeline needs the acker to track its batches, so topology.acker.executors cannot be 0.',
    );
  }
  const workers = wholeNumber(options.workers ?? conf['topology.workers'] ?? 1, 'The number of workers', 1);
  const settings: Settings = {
    ...defaultSettings,
    sliceMs,
    ...settingsFrom(conf),
    follow,
    drain,
    onError,
    retryDeadLetters,
    batchSize: options.batchSize ?? Infinity,
    overlap: workers > 1,
    timeoutMs: config['topology.message.timeout.secs'] * 1000,
  };
  return { settings, config, workers };
}
