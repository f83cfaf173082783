// What a topology's tasks have last reported.
import { redact } from '../../../io/redact.ts';
import { parseOutcome } from '../outcome.ts';

interface TaskError {
  readonly component: string;
  /** With a Java stack. */
  readonly text: string;
  /** How long ago, by Nimbus's clock. */
  readonly ageSecs: number;
  readonly timeMs: number;
  /** The longest uptime among the component's executors, as their last heartbeats gave it. */
  readonly uptimeSecs: number;
}

export interface Report {
  readonly kind: 'finished' | 'stopped' | 'error';
  readonly component: string;
  readonly message: string;
  readonly timeMs: number;
}

/** Executors tell their uptime once a minute, so they may have started this much earlier than it suggests. */
const UPTIME_LAG_SECS = 90;

/** The end of the run if a task has reported it and has not been restarted since, or else the newest error. */
export function lastReport(errors: readonly TaskError[]): Report | undefined {
  const reports = errors
    .toSorted((a, b) => b.timeMs - a.timeMs)
    .flatMap(({ component, text, ageSecs, timeMs, uptimeSecs }): Report[] => {
      const outcome = parseOutcome(text);
      if (outcome && ageSecs > uptimeSecs + UPTIME_LAG_SECS) return [];
      const message = redact(outcome?.message ?? withoutJava(text));
      return [{ kind: outcome?.kind ?? 'error', component, message, timeMs }];
    });
  return reports.find(({ kind }) => kind !== 'error') ?? reports[0];
}

function withoutJava(text: string): string {
  return text
    .split(/\r?\n\tat /)[0]!
    .replace(/^(?:[a-z][\w.]+(?:Exception|Error): )+(?:Shell Process Exception: )?/, '')
    .replace(
      /^.*?Pipe to subprocess seems to be broken![^]*?(Serializer Exception:\s*|$)/,
      "The task's process ended. ",
    )
    .trim();
}
