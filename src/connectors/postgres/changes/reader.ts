import { setTimeout as sleep } from 'node:timers/promises';
import { isUnreachable } from '../../../base/errors.ts';
import type { ReadResult } from '../../../contracts/source.ts';
import { PostgresError, unreachable } from '../../../io/postgres/errors.ts';
import { Wakeup } from '../../wakeup.ts';
import { Feed } from './feed.ts';
import { isPlace, type Position } from './position.ts';
import type { PostgresChange } from './rows.ts';
import type { Subject } from './subject.ts';

/** How often a sleeper looks at the clock, for a position that has become due. */
const LOOK_MS = 250;
/** The server takes a moment to notice that the connection before has gone. */
const SLOT_TRIES_MAX = 10;
const SLOT_IN_USE = '55006';

const NOTHING = { rows: [], position: undefined };

const idOf = (position?: Position): string =>
  position
    ? `${position.slot} ${position.publication} ${position.server} ${isPlace(position) && position.lsn} ${position.piece}`
    : '';

/** Serves one run's reads from a feed, and replaces the feed when a read starts elsewhere. */
export class Reader {
  readonly subject: Subject;
  readonly #wakeup = new Wakeup();
  #feed: Feed | undefined;
  #committed: Position | undefined;
  /** A claim or the end of the copy. Nothing is read after it until it is committed. */
  #awaited: string | undefined;
  /** The latest read, and its number. An earlier one was abandoned, and gives way. */
  #reading: Promise<unknown> = Promise.resolve();
  #turn = 0;
  readonly #abandoned: Error;

  constructor(subject: Subject) {
    this.subject = subject;
    this.#abandoned = unreachable(subject.where, 'a read of it was given up');
  }

  read(
    position: Position | undefined,
    limit: number,
    follow: boolean,
  ): Promise<ReadResult<PostgresChange, Position>> {
    const turn = ++this.#turn;
    this.#wakeup.notify();
    const result = this.#reading.then(() => this.#read(turn, position, limit, follow));
    this.#reading = result.catch(() => {});
    return result;
  }

  async wait(signal: AbortSignal): Promise<void> {
    const isReady = (): boolean => this.#awaited === undefined && (this.#feed?.isReady ?? true);
    while (!signal.aborted && !isReady()) await this.#wakeup.wait(LOOK_MS, signal);
  }

  committed(position: Position): void {
    this.#committed = position;
    if (isPlace(position)) this.#feed?.confirm(position);
    if (this.#awaited !== idOf(position)) return;
    this.#awaited = undefined;
    this.#wakeup.notify();
  }

  async close(): Promise<void> {
    this.#turn++;
    this.#wakeup.notify();
    await this.#feed?.leave();
  }

  async #read(
    turn: number,
    position: Position | undefined,
    limit: number,
    follow: boolean,
  ): Promise<ReadResult<PostgresChange, Position>> {
    if (turn !== this.#turn) throw this.#abandoned;
    if (this.#awaited === idOf(position)) return NOTHING;
    this.#awaited = undefined;
    const arrival = async (): Promise<void> => {
      if (turn === this.#turn) await this.#wakeup.wait(LOOK_MS);
      if (turn !== this.#turn) throw this.#abandoned;
    };
    const feed = await this.#feedAt(position, turn);
    // Making a slot may outlast a batch. The next read then finds this feed at its start.
    if (turn !== this.#turn) throw this.#abandoned;
    try {
      const step = await feed.step(limit, follow, arrival);
      if (!step) return NOTHING;
      const partial = step.position.piece !== undefined;
      if (!partial && !feed.readsLog) {
        this.#awaited = idOf(step.position);
        this.#drop();
      }
      return { ...step, partial, immutable: true };
    } catch (error) {
      // The log keeps what an abandoned read had decoded. A new stream might take as long again to get there.
      if (error !== this.#abandoned || !feed.readsLog) this.#drop();
      throw error;
    }
  }

  async #feedAt(position: Position | undefined, turn: number): Promise<Feed> {
    const old = this.#feed;
    const isThere = old && idOf(old.position) === idOf(position);
    if (isThere && !old.failure) return old;
    const lost = (isThere && old.failure) || unreachable(this.subject.where, 'the connection was closed');
    this.#drop();
    if (position?.piece !== undefined) throw lost;
    // The server has refused to go on. The checks may know a better reason than it gave.
    if (isThere && !isUnreachable(lost)) {
      const probe = new Feed(this.subject, position, () => {});
      await probe.check().finally(() => probe.end());
      throw lost;
    }
    for (let tries = 1; ; tries++) {
      const feed = (this.#feed = new Feed(this.subject, position, () => this.#wakeup.notify()));
      try {
        await feed.open();
        // A crash of the server can move the slot back.
        if (this.#committed && isPlace(this.#committed)) feed.confirm(this.#committed);
        return feed;
      } catch (error) {
        this.#drop();
        if (!(error instanceof PostgresError && error.sqlState === SLOT_IN_USE)) throw error;
        await sleep(20 * tries);
        if (tries >= SLOT_TRIES_MAX || turn !== this.#turn) throw unreachable(this.subject.where, error.said);
      }
    }
  }

  #drop(): void {
    this.#feed?.end();
    this.#feed = undefined;
  }
}
