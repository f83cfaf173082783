// The files that a source reads, each under its key: who joins, and who leaves.
import { DAY_MS } from '../../base/duration.ts';
import type { ListContext } from '../../contracts/source.ts';
import { type Cursor, homeOf, isSealed, type Pending, type Position } from './cursor.ts';
import { type Elsewhere, pathsOf } from './elsewhere.ts';
import type { Found } from './found.ts';
import type { Ledger } from './ledger.ts';
import { reportAdopted, reportGone, reportMissed, reportSkipped, reportUnread } from './losses.ts';
import type { Matching } from './match.ts';
import { rotatedFrom } from './names.ts';
import { admit } from './newcomers.ts';
import { shown } from './paths.ts';
import { resolveRollbacks } from './rollback.ts';
import { compare } from './scan.ts';
import type { Survey } from './survey.ts';

/** Among more files than this, a name that is new is not taken for a log that may have been rotated already. */
const NEW_LOGS_MAX = 1000;

/** It stays the same object while neither its file nor its cursor changes. */
export interface Member extends Pick<Pending, 'key' | 'home' | 'former' | 'isSibling'> {
  readonly file: Found;
  readonly cursor: Cursor | undefined;
  readonly isFinished: boolean;
}

interface Parts {
  readonly survey: Survey;
  readonly ledger: Ledger;
  readonly matching: Matching;
}

interface Listing {
  /** The cursors whose files were there, and are nowhere now. */
  readonly lost: readonly Cursor[];
  readonly elsewhere: Elsewhere;
  readonly single: boolean;
}

type Context = ListContext<Position>;

export class Roll {
  readonly #parts: Parts;
  readonly #edited: 'stop' | 'reread' | undefined;
  /** By path, as the last listing left them. */
  #members = new Map<string, Member>();

  constructor(parts: Parts, edited: 'stop' | 'reread' | undefined) {
    this.#parts = parts;
    this.#edited = edited;
  }

  /** Gives the members, those that have left the pattern first, and the files that are not read for now. */
  async call(context: Context, listing: Listing): Promise<{ members: Member[]; waiting: Found[] }> {
    const { survey, ledger, matching } = this.#parts;
    const rereads = context.bootstrap === true || this.#edited === 'reread';
    const anew = await resolveRollbacks(matching, { context, rereads, ledger, single: listing.single });
    const unclaimed = survey.files.filter((file) => !matching.cursorOf.has(file));
    const candidates = unclaimed.filter((file) => !anew.has(file) && !file.problem);
    const { admitted, needed } = await admit(candidates, { edited: this.#edited, context, survey, matching });
    for (const file of unclaimed.filter(({ problem }) => problem)) {
      if (!this.#isSibling(file)) throw file.problem!;
      reportSkipped(file.problem!, context);
    }
    const isNew = (file: Found): boolean => (admitted.has(file) || anew.has(file)) && !file.problem;
    const outside = [...matching.cursorOf.keys()].filter(({ path }) => !survey.matches(path));
    outside.sort((a, b) => compare(a.stats.mtimeNs, b.stats.mtimeNs));
    const inside = survey.files.filter((file) => matching.cursorOf.has(file) || isNew(file));
    const unread = this.#rotatedBlanks(listing.elsewhere);
    const taken = new Set(unread.map(({ key }) => key));
    const memberOf = (file: Found): Member => this.#memberOf(file, taken);
    const all = [...outside.map(memberOf), ...unread, ...inside.map(memberOf)];
    await this.#report(context, listing, all);

    const goneMs = Date.now();
    const leaving = new Set(
      ledger.shelf ? all.filter((member) => member.home && member.cursor && isDone(member)) : [],
    );
    const moved = [...leaving].map(({ cursor, file, home }) => ({
      ...cursor!,
      path: file.path,
      home: home!,
    }));
    const opaque = new Set<string>();
    for (const file of listing.lost.length > 0 ? unclaimed : []) {
      if (file.derivedFrom.length > 0 && (await file.isOpaque()))
        for (const path of file.derivedFrom) opaque.add(path);
    }
    for (const cursor of [...listing.lost, ...moved]) {
      const isKept = [cursor.path, ...rotatedFrom(cursor.path)].some((path) => opaque.has(path));
      ledger.put({ ...cursor, goneMs, ...(isKept && { isKept }) }, listing.single);
    }
    this.#noteBlanks(all);
    ledger.forgetOld(
      listing.single ? listing.lost : [],
      (cursor) => needed.has(cursor) || matching.fileOf.has(cursor),
    );
    this.#members = new Map(all.map((member) => [member.file.path, member]));
    matching.fresh.clear();
    return {
      members: all.filter((member) => !leaving.has(member)),
      waiting: unclaimed.filter((file) => !isNew(file)),
    };
  }

  /** The files that were empty when they were last seen, and have since been written and renamed out of the pattern. */
  #rotatedBlanks(elsewhere: Elsewhere): Member[] {
    const { survey, ledger, matching } = this.#parts;
    return [...ledger.blanks.values()].flatMap((blank) => {
      if (survey.at(blank.path)?.inode === blank.inode) return [];
      const file = elsewhere.kinOf(pathsOf(blank), blank).find((one) => one.isItselfTo(blank));
      if (!file || matching.cursorOf.has(file)) return [];
      survey.add(file);
      return {
        key: blank.key,
        file,
        cursor: undefined,
        home: blank.path,
        isFinished: false,
        isSibling: true,
      };
    });
  }

  #noteBlanks(members: readonly Member[]): void {
    const { ledger } = this.#parts;
    const unused = new Map([...ledger.blanks.values()].map((blank) => [blank.key, blank]));
    const waiting = new Set(members.flatMap(({ cursor, home }) => (cursor ? [] : (home ?? []))));
    for (const { key, file, cursor } of members) {
      if (cursor) continue;
      const blank = unused.get(key);
      unused.delete(key);
      const isNoted = blank && file.isItselfTo(blank) && blank.modifiedMs! >= file.modifiedMs;
      if (file.size === 0 && !isNoted && !waiting.has(file.path)) ledger.putBlank(key, file);
    }
    for (const blank of unused.values()) ledger.dropBlank(blank);
  }

  #memberOf(file: Found, taken: ReadonlySet<string>): Member {
    const { survey, ledger, matching } = this.#parts;
    const [cursor, before] = [matching.cursorOf.get(file), this.#members.get(file.path)];
    const isUnread = before && !before.cursor && !ledger.has(before.key) && !taken.has(before.key);
    if (before?.file === file && (cursor ? before.cursor === cursor : isUnread)) return before;
    const isSibling = this.#isSibling(file);
    if (cursor) {
      const isFinished = file.isFinishedBy(cursor) && ledger.present.has(cursor);
      const home = survey.matches(file.path) ? undefined : homeOf(cursor);
      return { key: cursor.key, file, cursor, isFinished, isSibling, ...(home && { home }) };
    }
    const noted = isUnread ? before.key : ledger.blanks.get(file.path)?.key;
    const key = noted === undefined || taken.has(noted) ? ledger.newKey(shown(file.path)) : noted;
    const emptied = [...ledger.at(file.path)].filter(({ inode }) => inode === file.inode);
    const { layout, encoding } =
      emptied.toSorted((a, b) => (a.modifiedMs ?? 0) - (b.modifiedMs ?? 0)).at(-1) ?? {};
    const former = { ...(layout !== undefined && { layout }), ...(encoding && { encoding }) };
    return {
      key,
      file,
      cursor,
      isFinished: file.size === 0,
      isSibling,
      ...(emptied.length > 0 && { former }),
    };
  }

  #isSibling({ path, derivedFrom }: Found): boolean {
    const { survey, ledger } = this.#parts;
    const isLog = (original: string): boolean =>
      survey.at(original) !== undefined || ledger.at(original).size > 0;
    return !survey.matches(path) || derivedFrom.some(isLog);
  }

  async #report(context: Context, { lost, elsewhere }: Listing, members: readonly Member[]): Promise<void> {
    const { survey, ledger, matching } = this.#parts;
    const changed = members.filter((member) => member !== this.#members.get(member.file.path));
    // Those have a notice of their own.
    const isReplaced = (file: Found | undefined, cursor = file && matching.cursorOf.get(file)): boolean =>
      file !== undefined && file.size > 0 && (!cursor || cursor.path === file.path);
    reportGone(lost, ({ path }) => survey.matches(path) && isReplaced(survey.at(path)), context);
    let read: Set<Found> | undefined;
    for (const { file, cursor, home } of changed) {
      if (cursor) reportAdopted(file, cursor, ledger, context);
      // A cursor that has read only a header fits each later file too.
      if (cursor && (home ? cursor.path === file.path : cursor.opening)) continue;
      const log = home ?? file.path;
      const isKnown = ledger.at(log).size > 0 || ledger.blanks.has(log);
      if (!isKnown && members.length > NEW_LOGS_MAX) continue;
      const real = home ? (cursor?.real ?? home) : file.real;
      await reportMissed(
        log,
        real,
        { ledger, matching, elsewhere, read: (read ??= new Set(members.map(({ file }) => file))) },
        context,
      );
    }
    const vanished = [...this.#members.values()].filter(
      ({ file, cursor, key }) =>
        !cursor && file.size > 0 && survey.at(file.path) !== file && !ledger.has(key),
    );
    if (vanished.length === 0) return;
    const heirs = new Set(
      changed.flatMap(({ file }) => (file.size > 0 ? [file.id, file.path, ...file.derivedFrom] : [])),
    );
    reportUnread(
      vanished.map(({ file }) => file).filter(({ id, path }) => !heirs.has(id) && !heirs.has(path)),
      context,
    );
  }
}

/** Whether a file that has left the pattern need not be looked at any more. */
function isDone({ file, cursor, home, isFinished }: Member): boolean {
  // No writer has a copy open, and one that grows is some other file, such as an output that repeats the input.
  if (file.inode !== cursor!.inode) return file.endsAt(cursor!);
  return isFinished && (isSealed(cursor!) || (file.ageMs > DAY_MS && !file.rotatedFrom.includes(home!)));
}
