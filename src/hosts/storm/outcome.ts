// A reported error is all that a task can tell Nimbus, so the end of a run is one too.

export interface Outcome {
  readonly kind: 'finished' | 'stopped';
  readonly message: string;
}

const END = '[end of report]';

export function formatOutcome({ kind, message }: Outcome): string {
  return `Leister ${kind}: ${message} ${END}`;
}

/** Reads the `error` text of one of Storm's `ErrorInfo`s, which has a Java stack around it. */
export function parseOutcome(error: string): Outcome | undefined {
  const found = /^[^\n]*?Shell Process Exception: Leister (finished|stopped): ([^]*) \[end of report\]/.exec(
    error,
  );
  return found ? { kind: found[1] as Outcome['kind'], message: found[2]! } : undefined;
}
