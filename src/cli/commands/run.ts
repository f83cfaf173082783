import { pathToFileURL } from 'node:url';
import { refuse } from '../../base/errors.ts';
import { type LateRows, mergeLateRows, type RunEvent } from '../../contracts/events.ts';
import { isTopology, type Topology } from '../../core/topology.ts';
import type { RunSummary } from '../../inspect/summary.ts';
import { loadModule } from '../../run/load-module.ts';
import type { Observer, StartOptions } from '../../run/pipeline/job.ts';
import { startObserved, noticeTeller } from '../../run/pipeline/start.ts';
import type { Dashboard } from '../../ui/dashboard.ts';
import { checkConf } from '../conf.ts';
import { announce, openDashboard } from '../dashboard.ts';
import { printRecord } from '../format.ts';
import type { Format, LogFormat } from '../options.ts';
import { log, say, setLogFormat, warn } from '../output.ts';
import { stopRequested } from '../signals.ts';
import { lateMessage, mostAreLate, summaryLines } from '../summary.ts';
import { tuneV8 } from '../v8.ts';

export interface RunOptions extends Omit<StartOptions, 'args' | 'onNotice'> {
  readonly arg?: Record<string, string>;
  readonly format?: Format;
}

export interface WatchOptions {
  readonly ui?: number;
  readonly uiHost?: string;
  readonly logFormat?: LogFormat;
}

// Among fewer rows, a few stragglers would be "most".
const LATE_SAMPLE_ROWS_MIN = 100;

const TOPOLOGY_OPTIONS = ['conf', 'workers', 'state', 'reset', 'from', 'overwrite', 'follow'];

export async function run(
  file: string,
  { ui, uiHost, logFormat, ...given }: RunOptions & WatchOptions,
): Promise<void> {
  setLogFormat(logFormat);
  checkConf(given.conf);
  if (uiHost !== undefined && ui === undefined) refuse('USAGE', '--ui-host goes with --ui PORT.');
  const dashboard = ui === undefined ? undefined : await openDashboard(ui, uiHost);
  if (dashboard) announce(dashboard);
  try {
    await runFile(file, given, dashboard, logFormat === 'json');
  } finally {
    await dashboard?.close();
  }
}

async function runFile(
  file: string,
  given: RunOptions,
  dashboard: Dashboard | undefined,
  logsJson: boolean,
): Promise<void> {
  const url = pathToFileURL(file);
  const exported = await loadModule(url);
  if (isTopology(exported)) return runUntilStopped(url, exported, given, dashboard);

  const { arg, format, ...options } = given;
  const startMs = performance.now();
  const summary = await runPipeline(url, { ...options, args: arg }, dashboard?.watchPipeline(), !logsJson);
  const elapsedMs = Math.round(performance.now() - startMs);
  const [headline, ...warnings] = summaryLines(summary, elapsedMs);
  log(headline!, { summary: { ...summary, elapsedMs } });
  for (const line of warnings) warn(line);
  if (options.retryDeadLetters && summary.retried === 0) say('No dead letter could be taken back.');
  if (format) await printRecord(format, { ...summary, elapsedMs });
}

async function runUntilStopped(
  url: URL,
  topology: Topology,
  options: RunOptions,
  dashboard: Dashboard | undefined,
): Promise<void> {
  const unfit = Object.keys(options).find((name) => !TOPOLOGY_OPTIONS.includes(name));
  if (unfit) {
    const flag = `--${unfit.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    refuse(
      'USAGE',
      `${flag} is for pipelines, and this file holds a topology. It takes --conf, --workers, --state, --reset, --from and --overwrite, and those of the dashboard and the log.`,
    );
  }
  const { runTopology } = await import('../../run/topology/run-topology.ts');
  const stopping = new AbortController();
  void stopRequested().then(() => {
    say('Stopping once the tuples in flight are done. Ctrl-C again stops at once.');
    stopping.abort();
  });
  await runTopology(url, topology, {
    ...options,
    signal: stopping.signal,
    onNotice: warn,
    onInfo: say,
    onRunning(view) {
      tuneV8();
      dashboard?.watchTopology(view);
    },
    onClosing: async () => dashboard?.close(),
  });
}

async function runPipeline(
  url: URL,
  options: StartOptions,
  watcher: Observer | undefined,
  mayDraw: boolean,
): Promise<RunSummary> {
  const tell = noticeTeller((message, component) => log(message, { level: 'warn', component }));
  const listeners = [tell, ...(options.follow ? [setbackWatcher()] : [])];
  if (watcher) listeners.push((event) => watcher.onEvent(event));
  let hideProgress: (() => void) | undefined;
  if (mayDraw && process.stderr.isTTY && process.env['TERM'] !== 'dumb') {
    const { Progress, showProgress } = await import('../progress.ts');
    const progress = new Progress(performance.now());
    listeners.push((event) => progress.onEvent(event));
    hideProgress = showProgress(progress);
  }
  try {
    const stop = stopRequested().then(() =>
      say('Stopping after the batch in flight. Ctrl-C again stops at once, and loses nothing committed.'),
    );
    const stopping = new AbortController();
    void stop.then(() => stopping.abort());
    const job = await startObserved(url, options, {
      ...watcher,
      signal: stopping.signal,
      onEvent: (event) => listeners.forEach((listener) => listener(event)),
    });
    tuneV8();
    return await Promise.race([job.done, stop.then(() => job.stop())]);
  } finally {
    hideProgress?.();
  }
}

/** A run that follows its input may not end for weeks, so it tells of rows set aside as they first occur. */
function setbackWatcher(): (event: RunEvent) => void {
  const told = new Set<string>();
  const once = (topic: string, message: string): void => {
    if (!told.has(topic)) warn(message);
    told.add(topic);
  };
  let late: LateRows[] = [];
  return (event) => {
    if (event.kind !== 'commit') return;
    for (const [reason, count] of Object.entries(event.deadLetters)) {
      if (count > 0)
        once(reason, `Txid ${event.txid} set rows aside as "${reason}". See: leister dead-letters`);
    }
    late = mergeLateRows([...late, ...event.late]);
    for (const rows of late) {
      if (rows.seen >= LATE_SAMPLE_ROWS_MIN && mostAreLate(rows)) once(rows.operator, lateMessage(rows));
    }
  };
}
