import { randomUUID } from 'node:crypto';
import { decode, encode } from '../base/codec.ts';
import { type Duration, parseDuration } from '../base/duration.ts';
import { LeisterError, preview, refuse } from '../base/errors.ts';
import { checkOptions } from '../base/options.ts';
import type { ConnectorContext, ReadContext, ReadResult, Source } from '../contracts/source.ts';
import {
  endOfRetained,
  lastNumber,
  type Mark,
  type Position,
  readRetained,
  retain,
} from './push/retained.ts';
import { type PushResult, Waiting } from './push/waiting.ts';
import { SOLE, standbyRefusal, type Sole } from './sole.ts';
import { Wakeup } from './wakeup.ts';

/** A source that the application feeds, for instance from a request handler. */
export interface PushSource<T> extends Source<T> {
  /**
   * Resolves once the rows are committed, so that they count even if the process dies the moment after. Rejects
   * if the run ends first; they may then be committed in part, so put `dedupe` where a caller will send again.
   */
  push(rows: readonly T[]): Promise<PushResult>;
}

export interface PushOptions {
  /** Keeps the rows in the state for this long, so that a rebuild or a reset of the source can read them again. */
  readonly retain?: Duration | 'forever';
  /** A push that would make more rows wait than this is rejected whole, with the code `BUSY`. */
  readonly maxWaiting?: number;
}

const PARTITION = 'pushed';
/** Without `maxWaiting`, a notice is given when so many rows wait. */
const CROWD = 100_000;
/** Of the rows of one read, which are retained as one block. */
const PIECE_LENGTH_MAX = 2 ** 20;
/** How often an idle run wakes to drop expired rows: four times in `retain`, within these bounds. */
const SWEEP_MS = { min: 1000, max: 3_600_000 };

function settingsOf(options: PushOptions): { retainMs: number | undefined; maxWaiting: number | undefined } {
  checkOptions(options, ['retain', 'maxWaiting'], 'pushSource');
  const { retain, maxWaiting } = options;
  if (maxWaiting !== undefined && !(Number.isSafeInteger(maxWaiting) && maxWaiting > 0)) {
    refuse(
      'USAGE',
      `The "maxWaiting" of pushSource must be a whole number of rows above zero, not ${preview(maxWaiting)}.`,
    );
  }
  if (retain === undefined || retain === 'forever') return { retainMs: retain && Infinity, maxWaiting };
  return {
    retainMs: parseDuration(retain, `The "retain" of pushSource, unless it is 'forever',`, 1),
    maxWaiting,
  };
}

/**
 * Rows wait in memory until they are committed, so await each `push` before accepting much more. Start the
 * pipeline with `follow: true`, or the run ends as soon as nothing is waiting. It serves one run at a time.
 */
export function pushSource<T>(options: PushOptions = {}): PushSource<T> {
  const { retainMs, maxWaiting } = settingsOf(options);
  let run = randomUUID();
  let user: ConnectorContext | undefined;
  let closed = false;
  /** Why it is closed: its run stands by. */
  let standsBy = false;
  let waiting = new Waiting();
  /** When the last row that it retains will have expired. */
  let sweepsUntilMs = 0;
  const changed = new Wakeup();

  function claim(context: ConnectorContext): void {
    const nameOf = ({ pipeline, name }: ConnectorContext): string => `"${name}" of "${pipeline}"`;
    if (!user) sweepsUntilMs = Date.now() + (retainMs ?? 0);
    user ??= context;
    closed = false;
    if (nameOf(user) === nameOf(context)) return noticeCrowd();
    refuse(
      'BAD_PLAN',
      `One pushSource feeds both ${nameOf(user)} and ${nameOf(context)}. Give each its own.`,
    );
  }

  function noticeCrowd(): void {
    if (maxWaiting !== undefined || waiting.size < CROWD) return;
    user?.notice(
      `WARNING: ${CROWD} rows or more wait in memory to be committed by "${user.name}". Await each push, or give ` +
        'pushSource a maxWaiting.',
    );
  }

  function checkRoom(rows: number): void {
    if (maxWaiting === undefined || waiting.size + rows <= maxWaiting) return;
    refuse(
      'BUSY',
      rows > maxWaiting
        ? `The rows were not taken: they are ${rows}, and maxWaiting is ${maxWaiting}. Push fewer at a time.`
        : `The rows were not taken: ${waiting.size} wait to be committed, and maxWaiting is ${maxWaiting}. Try again later.`,
    );
  }

  async function read(
    position: Position | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<T, Position>> {
    const { archive, name } = context;
    const prefix = `${name}:`;
    const end = context.hint as Mark | undefined;
    if (end || !position || position.isRereading) {
      const retained = archive && (await readRetained<T>(archive, position, { limit, prefix, end }));
      if (retained || end) return retained ?? { rows: [], position };
      if (position) return { rows: [], position: afterRereading(position, context) };
    }
    if (retainMs !== Infinity) await archive?.expire(retainMs!);
    const from = position?.run === run ? position.next : waiting.first;
    const texts = waiting.take(from, limit, PIECE_LENGTH_MAX);
    if (texts.length === 0) return { rows: [], position };
    const [next, number] = [from + texts.length, lastNumber(position) + texts.length];
    sweepsUntilMs = Date.now() + (retainMs ?? 0);
    return {
      rows: texts.map((text) => decode(text) as T),
      position: { run, next, number, ...(archive && retain(archive, texts, position)) },
      origin: { prefix, numbers: lastNumber(position) + 1 },
    };
  }

  /** How long it may sleep. Only a batch drops expired rows. */
  function restMs(): number {
    if (retainMs === undefined || retainMs === Infinity) return Infinity;
    const sweepMs = Math.min(Math.max(retainMs / 4, SWEEP_MS.min), SWEEP_MS.max);
    return Date.now() < sweepsUntilMs + 2 * sweepMs ? sweepMs : Infinity;
  }

  const source: Source<T, Position> & Pick<PushSource<T>, 'push'> & { [SOLE]: Sole } = {
    kind: 'push',
    pinned: true,
    replayable: false,
    retains: retainMs !== undefined,
    [SOLE]: {
      maker: 'pushSource',
      standBy(waits) {
        closed = standsBy = waits;
        if (waits) waiting.rejectAll(standbyRefusal);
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
      if (rows.length === 0) return { txid: waiting.txid, rejected: [] };
      checkRoom(rows.length);
      // All are encoded first, so that one bad row refuses the whole push.
      const answer = waiting.add(Array.from(rows, (row) => encode(row)));
      noticeCrowd();
      changed.notify();
      return answer;
    },
    // Its options are checked already.
    check() {},
    open() {
      closed = false;
    },
    partitions(context) {
      claim(context);
      return [PARTITION];
    },
    async replay({ archive, positions }) {
      return [{ id: PARTITION, hint: await endOfRetained(archive!, positions.get(PARTITION)!) }];
    },
    read: (_, position, limit, context) => read(position, limit, context),
    wait: (_, signal) => (waiting.size > 0 || signal.aborted ? undefined : changed.wait(restMs(), signal)),
    committing({ txid, positions, letters }) {
      const position = positions.get(PARTITION);
      if (position?.run !== run) return waiting.propose(txid, undefined);
      const prefix = `${user?.name}:`;
      const rowOf = (origin: string): number =>
        Number(origin.slice(prefix.length)) - 1 - lastNumber(position) + position.next;
      const own = letters.filter(({ origin }) => origin.startsWith(prefix) && rowOf(origin) >= 0);
      // Of a row's letters, the first stands.
      const byRow = new Map(own.reverse().map((letter) => [rowOf(letter.origin), letter]));
      waiting.propose(txid, { txid, end: position.next, letters: byRow });
    },
    committed(_, position) {
      if (position.run === run) waiting.confirm(position.next);
    },
    close() {
      const message =
        'The run ended before these rows were confirmed, so some or all are not committed. job.done says why. ' +
        'Push them again to the next run.';
      waiting.rejectAll(() => new LeisterError('STOPPED', message));
      [run, user, closed, standsBy, waiting] = [randomUUID(), undefined, true, false, new Waiting()];
      changed.notify();
    },
  };
  return source as PushSource<T>;
}

function afterRereading(
  { run, next, number, first, mark }: Position,
  { archive, name, notice }: ReadContext,
): Position {
  if (archive) return { run, next, number, first, mark };
  notice(
    `WARNING: "${name}" no longer has retain, so the rest of the rows that its reset was to bring back are not read.`,
  );
  return { run, next, number };
}
