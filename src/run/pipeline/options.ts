import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { defaultSettings, settingsFrom, wholeNumber, type Settings } from '../../batch/settings.ts';
import { resolveConfig, type Config } from '../../core/config.ts';
import type { StartOptions } from './job.ts';

const NAMES: Record<keyof StartOptions, true> = {
  state: true,
  args: true,
  follow: true,
  drain: true,
  workers: true,
  batchSize: true,
  conf: true,
  onError: true,
  from: true,
  overwrite: true,
  reset: true,
  rename: true,
  rebuild: true,
  retryDeadLetters: true,
  standby: true,
  onNotice: true,
};

/** Checks a run's options, before anything is opened. */
export function resolveOptions(options: StartOptions): {
  settings: Settings;
  config: Config;
  workers: number;
} {
  checkOptions(options, Object.keys(NAMES), 'start');
  const { follow = false, drain = false, onError = 'stop', retryDeadLetters = false, conf = {} } = options;
  if (follow && drain)
    refuse('USAGE', '--drain says that the input ends here, and --follow that it goes on. Choose one.');
  if (onError !== 'stop' && onError !== 'dead-letter')
    refuse('USAGE', `onError is ${preview(onError)}. Give 'stop' or 'dead-letter'.`);
  if (options.overwrite && options.from === undefined)
    refuse('USAGE', '--overwrite goes with --from SAVEPOINT.');
  if (options.reset && !Array.isArray(options.reset)) refuse('USAGE', 'reset takes an array of names.');
  const { rebuild = [], rename = {} } = options;
  const isName = (name: unknown): boolean => typeof name === 'string' && name !== '';
  if (!Array.isArray(rebuild) || !rebuild.every(isName))
    refuse('USAGE', `rebuild is ${preview(rebuild)}. Give an array of names.`);
  if (
    typeof rename !== 'object' ||
    rename === null ||
    Symbol.iterator in rename ||
    !Object.values(rename).every(isName)
  )
    refuse('USAGE', `rename is ${preview(rename)}. Give an object such as { old: 'new' }.`);
  if (options.standby && (options.from !== undefined || options.reset?.length)) {
    refuse(
      'USAGE',
      'A standby takes neither --reset nor --from, since it would discard the state again at every takeover. ' +
        'Stop the replicas, do that in one run without --standby, and start them again.',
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
    ...settingsFrom(conf),
    follow,
    drain,
    onError,
    retryDeadLetters,
    batchSize:
      options.batchSize === undefined ? Infinity : wholeNumber(options.batchSize, 'The batch size', 1),
    overlap: workers > 1,
    timeoutMs: config['topology.message.timeout.secs'] * 1000,
  };
  return { settings, config, workers };
}
