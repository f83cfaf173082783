// Decides which file on disk each stored cursor belongs to. A cursor has at most one file, and a file one cursor.
import { type Cursor, homeOf } from './cursor.ts';
import { editedFrom } from './edits.ts';
import { type Elsewhere, isRotationOf, pathsOf } from './elsewhere.ts';
import type { Found } from './found.ts';
import { Groups } from './groups.ts';
import type { Ledger } from './ledger.ts';
import type { Survey } from './survey.ts';

/** Fewer bytes than this may be a greeting that many logs start with. */
const TELLING_BYTES = 64;

/** A pair lasts from one listing to the next, for as long as neither its file nor its cursor changes. */
export class Matching {
  readonly cursorOf: Map<Found, Cursor> = new Map();
  readonly fileOf: Map<Cursor, Found> = new Map();
  /** The files that were paired since the last listing that was completed. */
  readonly fresh: Set<Found> = new Set();
  readonly #survey: Survey;
  readonly #ledger: Ledger;

  constructor(survey: Survey, ledger: Ledger) {
    this.#survey = survey;
    this.#ledger = ledger;
  }

  pair(file: Found, cursor: Cursor): void {
    this.part(file);
    this.cursorOf.set(file, cursor);
    this.fileOf.set(cursor, file);
    this.fresh.add(file);
  }

  part(file: Found): void {
    const cursor = this.cursorOf.get(file);
    if (cursor && this.fileOf.get(cursor) === file) this.fileOf.delete(cursor);
    this.cursorOf.delete(file);
    this.fresh.delete(file);
  }

  /** The cursors without a file, of those that have been at a path. */
  lostAt(home: string, withExpired = false): Cursor[] {
    const all = [...this.#ledger.at(home)];
    return all.filter(
      (cursor) => !this.fileOf.has(cursor) && (withExpired || !this.#ledger.isExpired(cursor)),
    );
  }

  /**
   * Content always has to agree. Among files that it fits, the inode decides, then the path, and then the name. Gives
   * the cursors whose files were there, and are nowhere now.
   */
  async run(elsewhere: Elsewhere): Promise<Cursor[]> {
    const [survey, ledger] = [this.#survey, this.#ledger];
    for (const [file, cursor] of this.cursorOf) {
      if (this.fresh.has(file) || survey.at(file.path) !== file || !ledger.isCurrent(cursor)) this.part(file);
    }
    for (const [file, cursor] of this.cursorOf) {
      const heir = cursor.home === undefined ? undefined : survey.at(cursor.home);
      if (heir && !this.cursorOf.has(heir) && !isRotationOf(file.path, cursor)) this.part(file);
    }
    if (ledger.isEmpty) return [];
    const fitting = new Groups<Cursor, Found>();
    for (const file of survey.files) {
      if (this.cursorOf.has(file) || file.size === 0) continue;
      const [own] = this.lostAt(file.path).filter((cursor) => file.isGzipOf(cursor));
      for (const cursor of own ? [own] : ledger.startingWith(await file.head())) fitting.add(cursor, file);
    }
    // Of two that fit a file, the one that has read further says more.
    const lost = [...new Set([...ledger.present, ...fitting.keys()])]
      .filter((cursor) => !this.fileOf.has(cursor) && !ledger.isExpired(cursor))
      .sort((a, b) => b.offset - a.offset);
    const inside = (cursor: Cursor): Found[] => [...fitting.get(cursor)];
    const sought = lost.filter((cursor) => ledger.present.has(cursor));
    const kin = (cursor: Cursor): Found[] => elsewhere.kinOf(pathsOf(cursor), cursor);
    const strangers = (cursor: Cursor): Found[] =>
      cursor.opening || cursor.rowsLeft !== undefined ? elsewhere.near(cursor) : [];
    const tracked = (cursor: Cursor): Found[] => (cursor.home ? [survey.at(cursor.path) ?? []].flat() : []);
    const isItself = (file: Found, cursor: Cursor): boolean =>
      isSameInode(file, cursor) && file.bornMs <= (cursor.modifiedMs ?? Infinity);
    const isRotated = (file: Found, cursor: Cursor): boolean =>
      isSameInode(file, cursor) && isRotationOf(file.path, cursor);

    await this.#claim(lost, inside, (file, cursor) => isSameInode(file, cursor) && file.path === cursor.path);
    await this.#claim(lost, inside, isSameInode);
    await this.#claim(sought, tracked, isRotated);
    await this.#claim(sought, kin, isRotated);
    await this.#claim(lost, inside, (file, cursor) => file.path === homeOf(cursor));
    // An editor leaves the old file beside the new one, as `orders.csv~`. To follow it would make the new one a stranger.
    const moved: Cursor[] = [];
    for (const cursor of sought)
      if (!this.fileOf.has(cursor) && !(await this.#isEdited(cursor))) moved.push(cursor);
    await this.#claim(moved, tracked, isSameInode);
    await this.#claim(moved, kin, isSameInode);
    await this.#claim(moved, strangers, isItself);
    await this.#claim(lost, inside, (file, cursor) => file.derivedFrom.includes(homeOf(cursor)));
    await this.#claim(lost, inside, () => true);
    await this.#claim(sought, kin, (file, cursor) =>
      pathsOf(cursor).some((path) => file.rotatedFrom.includes(path)),
    );
    await this.#claim(moved, kin, isBornAfter);
    await this.#claim(
      moved,
      strangers,
      (file, cursor) => cursor.offset >= TELLING_BYTES && isBornAfter(file, cursor),
    );
    return sought.filter((cursor) => !this.fileOf.has(cursor) && !survey.at(cursor.path)?.problem);
  }

  async #isEdited(cursor: Cursor): Promise<boolean> {
    const heir = this.#survey.at(homeOf(cursor));
    return heir !== undefined && !this.cursorOf.has(heir) && (await editedFrom(heir, [cursor])) !== undefined;
  }

  async #claim(
    cursors: readonly Cursor[],
    candidatesOf: (cursor: Cursor) => readonly Found[],
    isLikely: (file: Found, cursor: Cursor) => boolean,
  ): Promise<void> {
    for (const cursor of cursors) {
      for (const file of this.fileOf.has(cursor) ? [] : candidatesOf(cursor)) {
        if (this.cursorOf.has(file) || !isLikely(file, cursor) || (await file.likeness(cursor)) !== 'same')
          continue;
        this.pair(file, cursor);
        if (!this.#survey.matches(file.path)) this.#survey.add(file);
        break;
      }
    }
  }
}

const isSameInode = (file: Found, cursor: Cursor): boolean => file.inode === cursor.inode;

/** A copy is made after the last write to its original. A file that was there before has only the same content. */
const isBornAfter = (file: Found, cursor: Cursor): boolean => file.bornMs >= (cursor.modifiedMs ?? 0);
