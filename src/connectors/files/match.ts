// Decides which file on disk each stored cursor belongs to. A cursor has at most one file, and a file one cursor.
import { type Cursor, hasRows, homeOf } from './cursor.ts';
import { editedFrom } from './edits.ts';
import { type Elsewhere, isRotationOf, pathsOf } from './elsewhere.ts';
import type { Found } from './found.ts';
import { Groups } from './groups.ts';
import type { Ledger } from './ledger.ts';
import type { Survey } from './survey.ts';

/** Fewer bytes than this may be a greeting that many logs start with. */
const TELLING_BYTES = 64;
/** So may as many lines as this, among the files of one log. */
const GREETING_LINES = 200;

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
    const inside = (cursor: Cursor): Found[] =>
      [...fitting.get(cursor)].filter((file) => !isSuccessor(file, cursor));
    const sought = lost.filter((cursor) => ledger.present.has(cursor));
    const kin = (cursor: Cursor): Found[] => elsewhere.kinOf(pathsOf(cursor), cursor);
    const strangers = (cursor: Cursor): Found[] => (hasRows(cursor) ? elsewhere.near(cursor) : []);
    const tracked = (cursor: Cursor): Found[] => (cursor.home ? [survey.at(cursor.path) ?? []].flat() : []);
    const isRotated = (file: Found, cursor: Cursor): boolean =>
      isSameInode(file, cursor) && isRotationOf(file.path, cursor);

    for (const cursor of sought) {
      const copy = await this.#rotatedCopyOf(cursor, inside(cursor), kin);
      if (copy)
        await this.#claim(
          [cursor],
          () => [copy],
          () => true,
        );
    }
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
    await this.#claim(moved, strangers, (file, cursor) => file.isItselfTo(cursor));
    await this.#claim(lost, inside, (file, cursor) => file.derivedFrom.includes(homeOf(cursor)));
    await this.#claim(lost, inside, () => true);
    await this.#claim(sought, kin, (file, cursor) =>
      pathsOf(cursor).some((path) => file.rotatedFrom.includes(path)),
    );
    await this.#claim(moved, kin, (file, cursor) => hasRows(cursor) && isBornAfter(file, cursor));
    await this.#claim(
      moved,
      strangers,
      (file, cursor) => cursor.offset >= TELLING_BYTES && isBornAfter(file, cursor),
    );
    return sought.filter((cursor) => !this.fileOf.has(cursor) && !survey.at(cursor.path)?.problem);
  }

  /** Where the file at its path fits a cursor only by a greeting, the copy that holds what came after it. */
  async #rotatedCopyOf(
    cursor: Cursor,
    fitting: readonly Found[],
    kin: (cursor: Cursor) => Found[],
  ): Promise<Found | undefined> {
    const { path, lines, modifiedMs = Infinity } = cursor;
    const heir = fitting.find((file) => file.path === path);
    if (!heir || lines > GREETING_LINES || heir.modifiedMs === modifiedMs) return undefined;
    const others = [...this.#ledger.at(path)].filter((other) => other.offset > cursor.offset);
    for (const file of kin(cursor).sort((a, b) => a.modifiedMs - b.modifiedMs)) {
      if (file.modifiedMs < modifiedMs || !isRotationOf(file.path, cursor) || this.cursorOf.has(file))
        continue;
      if (!hasRows(cursor) && file.rotatedFrom.length === 0) continue;
      if ((await file.likeness(cursor)) !== 'same' || (await file.isStartOf(heir))) continue;
      if (!(await Promise.all(others.map((other) => file.likeness(other)))).includes('same')) return file;
    }
    return undefined;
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

/** A new log that starts as one which was rotated away is not that one come back. */
const isSuccessor = (file: Found, cursor: Cursor): boolean =>
  file.path === cursor.home &&
  cursor.lines <= GREETING_LINES &&
  !file.isItselfTo(cursor) &&
  isRotationOf(cursor.path, cursor);

/** A copy is made after the last write to its original. A file that was there before has only the same content. */
const isBornAfter = (file: Found, cursor: Cursor): boolean => file.bornMs >= (cursor.modifiedMs ?? 0);
