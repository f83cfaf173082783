import { Database } from '../../../io/postgres/database.ts';
import { Copy } from './copy.ts';
import { surveyAgain } from './drift.ts';
import { isCurrent, newClaim, proveCopy } from './first-run.ts';
import { loadLibrary, Log } from './log.ts';
import { formatLsn, isPlace, parseLsn, type Claim, type Place, type Position } from './position.ts';
import type { PostgresChange } from './rows.ts';
import { checkSlot, identify, type Server } from './server.ts';

import type { Subject } from './subject.ts';
import { Wire } from './wire.ts';

export interface Step {
  readonly rows: PostgresChange[];
  readonly position: Position;
}

/** Numbers the pieces of all feeds, so that no position inside one is mistaken for another's. */
let pieces = 0;

/** One connection's reading, from a position on: of a claim, of the first copy or of the log. */
export class Feed {
  /** Where its next step starts. */
  position: Position | undefined;
  readonly #subject: Subject;
  readonly #onChange: () => void;
  readonly #db: Database;
  readonly #wire: Wire;
  #claim: Claim | undefined;
  #copy: Copy | undefined;
  #log: Log | undefined;

  constructor(subject: Subject, position: Position | undefined, onChange: () => void) {
    this.position = position;
    this.#subject = subject;
    this.#onChange = onChange;
    this.#db = new Database(subject.options.url);
    this.#wire = new Wire(subject, onChange);
  }

  get failure(): Error | undefined {
    return this.#wire.failure;
  }

  get isReady(): boolean {
    return !this.#log || !!this.failure || this.#log.isReady;
  }

  /** Throws what `open` would, but writes nothing and takes no slot. `seen` is for `checkSlot`. */
  async check(seen?: Map<string, string | null>): Promise<void> {
    const [subject, position] = [this.#subject, this.position];
    const server = await this.#identify();
    if (position && isPlace(position)) {
      await checkSlot(this.#db, subject, position, seen);
      await surveyAgain(this.#db, server.version, subject, position, position.marks);
    } else await proveCopy(this.#db, subject, server, this.#claimOn(server));
  }

  async open(): Promise<void> {
    const [subject, position] = [this.#subject, this.position];
    const server = await this.#identify();
    if (position && isPlace(position)) {
      this.#db.close();
      const log = new Log(this.#wire, subject, server, position, this.#onChange);
      await log.begin().catch((error: unknown) => {
        log.close();
        throw error;
      });
      this.#log = log;
      // It may have been ended meanwhile.
      if (this.failure) this.end();
    } else if (this.#claimOn(server)) {
      this.#copy = new Copy(this.#wire);
      await this.#copy.begin(this.#db, subject, server, position!);
    } else {
      await proveCopy(this.#db, subject, server);
      this.#claim = newClaim(subject, server);
    }
    this.#db.close();
  }

  /** The next rows, or nothing if there are none for now. A claim and the end of the copy are a feed's last step. */
  async step(limit: number, follow: boolean, arrival: () => Promise<void>): Promise<Step | undefined> {
    if (this.#claim) return { rows: [], position: (this.position = this.#claim) };
    const reader = (this.#copy ?? this.#log)!;
    const piece = await (this.#copy?.take(limit, arrival) ?? this.#log!.take(limit, follow, arrival));
    if (!piece) return undefined;
    const { server, slot, publication } = this.position!;
    this.position =
      piece.lsn === undefined
        ? { ...this.position!, piece: ++pieces }
        : { server, slot, publication, lsn: formatLsn(piece.lsn), marks: reader.marks };
    return { rows: piece.rows, position: this.position };
  }

  get readsLog(): boolean {
    return !!this.#log;
  }

  confirm({ slot, lsn }: Place): void {
    if (slot === this.position?.slot) this.#log?.confirm(parseLsn(lsn));
  }

  /** Does not wait for the server. */
  end(): void {
    this.#db.close();
    this.#log?.close();
    this.#wire.end();
  }

  /** Waits until the server has heard what was confirmed. */
  async leave(): Promise<void> {
    if (this.#log) await this.#wire.leave();
    this.end();
  }

  #claimOn(server: Server): Claim | undefined {
    return this.position && isCurrent(this.position, this.#subject, server) ? this.position : undefined;
  }

  async #identify(): Promise<Server> {
    if (this.position && isPlace(this.position)) checkUnchanged(this.#subject, this.position);
    await loadLibrary();
    await this.#db.check(this.#subject.notice);
    return identify(this.#db, this.#wire, this.#subject, this.position);
  }
}

function checkUnchanged(subject: Subject, place: Place): void {
  const { tables } = subject.options;
  const copied = place.marks.tables.map(({ name }) => name);
  const lose = (why: string): never => subject.lose(`${why} Change that option back to go on.`, place);
  const added = tables.find((name) => !copied.includes(name));
  if (added !== undefined) lose(`"${added}" is new in "tables", and the first copy lacks it.`);
  const removed = copied.find((name) => !tables.includes(name));
  if (removed !== undefined) lose(`"${removed}" has left "tables", so its rows in the state would go stale.`);
  for (const option of ['slot', 'publication'] as const) {
    const given = subject.options[option] ?? place[option];
    if (given !== place[option]) lose(`the state has read the ${option} "${place[option]}", not "${given}".`);
  }
}
