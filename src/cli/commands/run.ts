import { pathToFileURL } from 'node:url';
import type { RunSummary, StartOptions } from '../../app/job.ts';
import { startObserved } from '../../app/start.ts';
import { type LateRows, mergeLateRows, type RunEvent } from '../../contracts/events.ts';
import { LeisterError } from '../../core/errors.ts';
import { printRecord } from '../format.ts';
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

export async function run(file: string, { arg, format, ...options }: RunOptions): Promise<void> {
  if (options.overwrite && options.from === undefined) {
    throw new LeisterError('USAGE', '--overwrite needs --from. To empty a state, use --reset NAME.');
  }
  const startMs = performance.now();
  const summary = await runPipeline(pathToFileURL(file), { ...options, args: arg });
  const elapsedMs = Math.round(performance.now() - startMs);
  for (const line of summaryLines(summary, elapsedMs)) say(line);
  if (format) await printRecord(format, { ...summary, elapsedMs });
}

async function runPipeline(url: URL, options: StartOptions): Promise<RunSummary> {
  const listeners = [sayNotices, ...(options.follow ? [setbackWatcher()] : [])];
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
    const job = await startObserved(url, options, {
      onEvent: (event) => listeners.forEach((listener) => listener(event)),
    });
    return await Promise.race([job.done, stop.then(() => job.stop())]);
  } finally {
    hideProgress?.();
  }
}

function sayNotices(event: RunEvent): void {
  if (event.kind === 'notice' || event.kind === 'retrying') say(event.message);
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
