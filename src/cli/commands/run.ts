import { pathToFileURL } from 'node:url';
import type { RunSummary, StartOptions } from '../../app/job.ts';
import { loadModule } from '../../app/load.ts';
import { startObserved } from '../../app/start.ts';
import { type LateRows, mergeLateRows, type RunEvent } from '../../contracts/events.ts';
import { checkConfig } from '../../core/config.ts';
import { LeisterError, messageOf } from '../../core/errors.ts';
import { isTopology, type Topology } from '../../core/topology.ts';
import { printRecord } from '../format.ts';
import { keepHeapTight } from '../heap.ts';
import type { Format } from '../options.ts';
import { say } from '../output.ts';
import { stopRequested } from '../signals.ts';
import { lateMessage, mostAreLate, summaryLines } from '../summary.ts';

interface RunOptions extends Omit<StartOptions, 'args' | 'onNotice'> {
  readonly arg?: Record<string, string>;
  readonly format?: Format;
}

// Among fewer rows, a few stragglers would be "most".
const LATE_SAMPLE_ROWS_MIN = 100;

const TOPOLOGY_OPTIONS = ['conf', 'workers', 'state', 'reset', 'follow'];

export async function run(file: string, given: RunOptions): Promise<void> {
  keepHeapTight();
  checkConf(given.conf ?? {});
  const url = pathToFileURL(file);
  const exported = await loadModule(url);
  if (isTopology(exported)) return runUntilStopped(url, exported, given);

  const { arg, format, ...options } = given;
  const startMs = performance.now();
  const summary = await runPipeline(url, { ...options, args: arg });
  const elapsedMs = Math.round(performance.now() - startMs);
  for (const line of summaryLines(summary, elapsedMs)) say(line);
  if (options.retryDeadLetters && summary.retried === 0) say('No dead letter could be taken back.');
  if (format) await printRecord(format, { ...summary, elapsedMs });
}

/** A wrong setting on the command line is wrong usage, unlike one in a program or a file. */
function checkConf(conf: Readonly<Record<string, unknown>>): void {
  try {
    checkConfig(conf, '--conf');
  } catch (cause) {
    throw new LeisterError('USAGE', messageOf(cause), { cause });
  }
}

async function runUntilStopped(url: URL, topology: Topology, options: RunOptions): Promise<void> {
  const unfit = Object.keys(options).find((name) => !TOPOLOGY_OPTIONS.includes(name));
  if (unfit) {
    const flag = `--${unfit.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    throw new LeisterError(
      'USAGE',
      `${flag} is for pipelines, and this file holds a topology. It takes --conf, --workers, --state and --reset.`,
    );
  }
  const { runTopology } = await import('../../app/topology-run.ts');
  const stopping = new AbortController();
  void stopRequested().then(() => {
    say('Stopping once the tuples in flight are done. Ctrl-C again stops at once.');
    stopping.abort();
  });
  const { conf, workers, state, reset } = options;
  await runTopology(url, topology, { conf, workers, state, reset, signal: stopping.signal, onNotice: say });
}

async function runPipeline(url: URL, options: StartOptions): Promise<RunSummary> {
  const listeners = [noticeTeller(), ...(options.follow ? [setbackWatcher()] : [])];
  let hideProgress: (() => void) | undefined;
  if (process.stderr.isTTY && process.env['TERM'] !== 'dumb') {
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
      signal: stopping.signal,
      onEvent: (event) => listeners.forEach((listener) => listener(event)),
    });
    return await Promise.race([job.done, stop.then(() => job.stop())]);
  } finally {
    hideProgress?.();
  }
}

/** A failure that repeats is told once. */
function noticeTeller(): (event: RunEvent) => void {
  let failing: string | undefined;
  return (event) => {
    if (event.kind === 'notice') say(event.message);
    if (event.kind === 'retrying' && event.message !== failing) say(`Retrying: ${(failing = event.message)}`);
    if (event.kind === 'commit') failing = undefined;
  };
}

/** A run that follows its input may not end for weeks, so it tells of rows set aside as they first occur. */
function setbackWatcher(): (event: RunEvent) => void {
  const told = new Set<string>();
  const once = (topic: string, message: string): void => {
    if (!told.has(topic)) say(message);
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
