// Turns the files on disk and the stored positions into partitions.
import { setTimeout as sleep } from 'node:timers/promises';
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { ListContext, Partition } from '../../contracts/source.ts';
import type { Cursor, Hint, Position } from './cursor.ts';
import { Elsewhere } from './elsewhere.ts';
import { Unsteady } from './found.ts';
import { HANDOVER_MS, partitionOf, pendingInOrder } from './hints.ts';
import { Ledger, SINGLE } from './ledger.ts';
import { Matching } from './match.ts';
import { COPYING_MS } from './newcomers.ts';
import { shown } from './paths.ts';
import { type Member, Roll } from './roll.ts';
import { isGlob } from './scan.ts';
import { Survey } from './survey.ts';

const TRIES_MAX = 10;
/** A run that does not follow waits this long in one listing for a file of a sequence to be completed. */
const PLAIN_WAIT_MS = 20_000;
/** How long a listing stands if no file or position changes. */
const STANDS_MS = 600_000;

interface ListingOptions {
  readonly sequence: 'name' | 'mtime' | undefined;
  readonly edited: 'stop' | 'reread' | undefined;
  readonly forgetAfterMs: number;
  readonly isText: boolean;
}

type Context = ListContext<Position>;

export class Lister {
  readonly #pattern: string;
  readonly #options: ListingOptions;
  readonly #survey: Survey;
  readonly #ledger: Ledger;
  readonly #matching: Matching;
  readonly #roll: Roll;
  readonly #partitions = new WeakMap<Member, Partition>();
  #last: { partitions: readonly Partition[]; untilMs: number; follow: boolean } | undefined;
  /** The cursors that the last try found no file for. */
  #doubted = new Set<Cursor>();

  constructor(pattern: string, options: ListingOptions) {
    this.#pattern = pattern;
    this.#options = options;
    const survey = (this.#survey = new Survey(pattern));
    const ledger = (this.#ledger = new Ledger(pattern, options.forgetAfterMs));
    const matching = (this.#matching = new Matching(survey, ledger));
    this.#roll = new Roll({ survey, ledger, matching }, options.edited);
  }

  async list(context: Context): Promise<readonly Partition[]> {
    if (this.#ledger.update(context)) this.#last = undefined;
    for (const untilMs = performance.now() + PLAIN_WAIT_MS; ; await sleep(100)) {
      const partitions = await this.#listSteadily(context);
      const holder = (partitions[0]?.hint as Hint | undefined)?.files.find(({ holds }) => holds);
      if (!holder || context.follow) return partitions;
      if (performance.now() < untilMs) continue;
      context.notice(`${shown(holder.path)} is still being written, so the files after it wait.`);
      return partitions;
    }
  }

  close(): void {
    this.#survey.close();
  }

  async #listSteadily(context: Context): Promise<readonly Partition[]> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#list(context, tries === TRIES_MAX);
      } catch (error) {
        this.#last = undefined;
        if (!(error instanceof Unsteady) || tries === TRIES_MAX) throw error;
        this.#survey.distrust(error.path);
      }
    }
  }

  async #list(context: Context, isLastTry: boolean): Promise<readonly Partition[]> {
    const [survey, ledger, last] = [this.#survey, this.#ledger, this.#last];
    const changed = await survey.look(() =>
      [...ledger.present].flatMap(({ home, path }) => (home ? path : [])),
    );
    const nowMs = Date.now();
    if (last && !changed && last.follow === context.follow && nowMs < last.untilMs) return last.partitions;
    const elsewhere = new Elsewhere(survey);
    const lost = await this.#matching.run(elsewhere);
    // A file that is renamed while its folder is read may be seen under neither name.
    const isSure = isLastTry || lost.every((cursor) => this.#doubted.has(cursor));
    this.#doubted = new Set(lost);
    if (!isSure) throw new Unsteady('A file has gone.');

    const glob = isGlob(this.#pattern);
    const single = !glob || this.#options.sequence !== undefined;
    const { members, waiting } = await this.#roll.call(context, { lost, elsewhere, single });
    const isMissing = survey.files.length === 0 && members.length === 0;
    if (isMissing) this.#reportMissing(context, glob);
    const partitions = Object.freeze(
      single
        ? [{ ...(await this.#single(members, context)), ...(isMissing && { isMissing }) }]
        : this.#apart(members),
    );
    // A file that is young is judged by its age, so the next listing may judge it otherwise.
    const open = [
      ...waiting,
      ...members.filter(({ isFinished, home }) => !isFinished || home).map(({ file }) => file),
    ];
    const isYoung = open.some(({ stats }) => nowMs - Number(stats.ctimeMs) < COPYING_MS);
    const holds = (partitions[0]?.hint as Hint | undefined)?.files.some((file) => file.holds);
    const standsMs = isYoung || holds ? 0 : Math.min(STANDS_MS, this.#options.forgetAfterMs);
    this.#last = { partitions, untilMs: nowMs + standsMs, follow: context.follow };
    return partitions;
  }

  #apart(members: readonly Member[]): Partition[] {
    // A file that has left the pattern holds no watermark back once its writer has moved on.
    const listed = members.filter(
      ({ home, isFinished, file }) => !home || !isFinished || file.ageMs <= HANDOVER_MS,
    );
    return listed.map((member) => {
      const before = this.#partitions.get(member);
      const partition = partitionOf(member, this.#survey, this.#options.isText, before);
      if (partition !== before) this.#partitions.set(member, partition);
      return partition;
    });
  }

  async #single(members: readonly Member[], { follow }: Context): Promise<Partition> {
    const { sequence: order, isText } = this.#options;
    const { last, vacant, shelf } = this.#ledger;
    const pending = await pendingInOrder(members, this.#survey, { order, follow, isText });
    // A new file takes the place of a forgotten one, so that a path that is overwritten for ever does not grow the state.
    const places = vacant.values();
    const files = pending.map((file) => {
      let place = file.cursor ? undefined : places.next().value;
      if (place !== undefined && place === last?.shelf) place = places.next().value;
      return place === undefined ? file : { ...file, shelf: place };
    });
    const hint: Hint = { files, single: { turn: last?.turn ?? 0, shelves: shelf !== undefined } };
    return { id: SINGLE, label: shown(this.#pattern), hint: Object.freeze(hint) };
  }

  #reportMissing(context: Context, glob: boolean): void {
    const name = shown(this.#pattern);
    const what = glob ? `no file matches ${name}` : `${name} does not exist`;
    if (context.follow) return context.notice(`Source "${context.name}" is waiting, because ${what}.`);
    // A folder that is emptied once its files are read is in order.
    if (glob && this.#ledger.hasMatched) {
      return context.notice(`Source "${context.name}" has nothing to read, because ${what} now.`);
    }
    refuse(
      'INPUT_MISSING',
      `Source "${context.name}" has no input: ${what}. Check the path, or run with ${option({ follow: true })} to wait for it.`,
    );
  }
}
