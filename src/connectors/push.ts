import { randomUUID } from 'node:crypto';
import { decode, encode } from '../base/codec.ts';
import { LeisterError, preview, refuse } from '../base/errors.ts';
import type { ConnectorContext, Source } from '../contracts/source.ts';
import { SOLE, standbyRefusal, type Sole } from './sole.ts';
import { Wakeup } from './wakeup.ts';

/** A source that the application feeds, for instance from a request handler. */
export interface PushSource<T> extends Source<T> {
  /**
   * Resolves once the rows are committed, so that they count even if the process dies the moment after. Rejects
   * if the run ends first; they may then be committed in part, so put `dedupe` where a caller will send again.
   */
  push(rows: readonly T[]): Promise<void>;
}

/** Rows are numbered within one run. A position saved by another run says nothing about this one's rows. */
interface Position {
  readonly run: string;
  readonly next: number;
}

interface Push {
  readonly end: number;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

const PARTITION = 'pushed';

/**
 * Rows wait in memory until they are committed, so await each `push` before accepting much more. Start the
 * pipeline with `follow: true`, or the run ends as soon as nothing is waiting. It serves one run at a time.
 */
export function pushSource<T>(): PushSource<T> {
  let run = randomUUID();
  let user: string | undefined;
  let closed = false;
  /** Why it is closed: its run stands by. */
  let standsBy = false;
  /** Encoded, so that a replay gets the rows as they were pushed. `texts[0]` has the number `first`. */
  let texts: string[] = [];
  let first = 0;
  let pushes: Push[] = [];
  const changed = new Wakeup();

  function claim({ pipeline, name }: ConnectorContext): void {
    const claimant = `"${name}" of "${pipeline}"`;
    user ??= claimant;
    closed = false;
    if (user === claimant) return;
    refuse('BAD_PLAN', `One pushSource feeds both ${user} and ${claimant}. Give each its own.`);
  }

  const source: Source<T, Position> & Pick<PushSource<T>, 'push'> & { [SOLE]: Sole } = {
    kind: 'push',
    pinned: true,
    replayable: false,
    [SOLE]: {
      maker: 'pushSource',
      standBy(waits) {
        closed = standsBy = waits;
        if (!waits) return;
        for (const push of pushes) push.reject(standbyRefusal());
        [texts, pushes] = [[], []];
      },
    },
    async push(rows) {
      if (!Array.isArray(rows)) {
        refuse('BAD_CALL', `push takes an array of rows, but got ${preview(rows, 80)}. Write push([row]).`);
      }
      if (standsBy) throw standbyRefusal();
      if (closed) {
        refuse('STOPPED', 'The rows were not taken: the run has ended. With follow: true it waits for rows.');
      }
      if (rows.length === 0) return;
      // All are encoded first, so that one bad row refuses the whole push.
      for (const text of Array.from(rows, (row) => encode(row))) texts.push(text);
      await new Promise<void>((resolve, reject) => {
        pushes.push({ end: first + texts.length, resolve, reject });
        changed.notify();
      });
    },
    // It has no settings that could be wrong.
    check() {},
    open() {
      closed = false;
    },
    partitions(context) {
      claim(context);
      return [PARTITION];
    },
    read(_, position, limit, { name }) {
      const from = position?.run === run ? position.next : first;
      // Only an abandoned attempt asks for rows that are already committed.
      const rows = from < first ? [] : texts.slice(from - first, from - first + limit);
      if (rows.length === 0) return { rows: [], position };
      return {
        rows: rows.map((text) => decode(text) as T),
        position: { run, next: from + rows.length },
        origin: { prefix: `${name}:`, numbers: from + 1 },
      };
    },
    wait: (_, signal) => (texts.length > 0 || signal.aborted ? undefined : changed.wait(Infinity, signal)),
    committed(_, position) {
      if (position.run !== run || position.next <= first) return;
      texts = texts.slice(position.next - first);
      first = position.next;
      for (const push of pushes) if (push.end <= first) push.resolve();
      pushes = pushes.filter((push) => push.end > first);
    },
    close() {
      const message = 'The run ended before these rows were confirmed, so some or all are not committed.';
      for (const push of pushes) push.reject(new LeisterError('STOPPED', message));
      [run, user, closed, texts, first, pushes] = [randomUUID(), undefined, true, [], 0, []];
      standsBy = false;
      changed.notify();
    },
  };
  return source as PushSource<T>;
}
