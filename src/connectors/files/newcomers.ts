// A file that no cursor claims is usually new. These are the cases in which reading it would count rows twice.
import { dirname } from 'node:path';
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { SourceContext } from '../../contracts/source.ts';
import type { Cursor } from './cursor.ts';
import { editedFrom, isShorterCopy } from './edits.ts';
import { type Found, Unsteady } from './found.ts';
import type { Matching } from './match.ts';
import { hasGzipName, isTemporary } from './names.ts';
import { shown } from './paths.ts';
import { entryAt } from './scan.ts';
import type { Survey } from './survey.ts';

/** How long after making its copy a rotation may take to truncate the original. */
export const COPYING_MS = 60_000;
/** How long a file that is being written again from its start may pause. */
const REWRITING_MS = 2000;

interface Circumstances {
  readonly context: SourceContext;
  readonly edited?: 'stop' | 'reread';
  readonly survey: Survey;
  readonly matching: Matching;
}

export interface Admission {
  /** The files that are to be read from their start. */
  readonly admitted: Set<Found>;
  /** Lost cursors that keep a file from being read. */
  readonly needed: Set<Cursor>;
}

export async function admit(unclaimed: readonly Found[], circumstances: Circumstances): Promise<Admission> {
  const { context, matching, survey } = circumstances;
  const admission: Admission = { admitted: new Set(), needed: new Set() };
  if (unclaimed.length === 0) return admission;
  const suspects = suspectsAmong(survey.files);
  for (const file of unclaimed) {
    const original = file.size > 0 && (await originalOf(file, suspects, circumstances));
    const longer = file.size > 0 && !original && (await longerOriginalOf(file, matching));
    if (original) {
      // A follower sees this at every rotation, and reads the copy by itself if it lasts.
      if (context.follow) continue;
      context.notice(`${shown(file.path)} is not read while it is a copy of ${shown(original.path)}.`);
    } else if (longer) {
      admission.needed.add(longer);
      context.notice(`${shown(file.path)} is a copy of lines that were read before, so it is not read.`);
    } else if (await mayReplace(file, matching.lostAt(file.path), circumstances)) {
      admission.admitted.add(file);
    }
  }
  return admission;
}

/** What a gzip file may be being made from, whatever it is called. */
interface Suspects {
  readonly temporary: readonly Found[];
  plain(): Promise<Found[]>;
}

function suspectsAmong(files: readonly Found[]): Suspects {
  let plain: Found[] | undefined;
  return {
    temporary: files.filter(({ path }) => isTemporary(path)),
    async plain() {
      if (plain) return plain;
      plain = [];
      for (const file of files) if (!(await file.isGzip())) plain.push(file);
      return plain;
    },
  };
}

/** The file that this one duplicates, midway through compression or a rotation by copy and truncate. */
async function originalOf(
  file: Found,
  suspects: Suspects,
  { survey, matching }: Circumstances,
): Promise<Found | undefined> {
  const packed = survey.at(`${file.path}.gz`);
  if (packed && matching.cursorOf.has(packed) && (await file.isStartOf(packed, true))) return packed;
  // A log that was renamed is older than the one that took its name; a copy is younger.
  const isRecent = Date.now() - Number(file.stats.ctimeMs) < COPYING_MS;
  const isCopyOf = (other: Found): boolean => isRecent && file.stats.birthtimeNs >= other.stats.birthtimeNs;
  for (const other of file.derivedFrom.flatMap((path) => survey.at(path) ?? [])) {
    const isPacking =
      /^(\.gz(ip)?)?(\.[a-z]+)?$/i.test(file.path.replace(other.path, '')) && (await file.isGzip());
    // Any other addition to a name, as in `app.log.other`, is no sign of a rotation.
    const isRotation =
      file.rotatedFrom.includes(other.path) ||
      !file.path.startsWith(other.path) ||
      isTemporary(file.path) ||
      (await file.isGzip());
    if ((isPacking || (isRotation && isCopyOf(other))) && (await file.isStartOf(other, isPacking)))
      return other;
  }
  // A compressor may give its input or its output a name that says nothing.
  const isNamed = hasGzipName(file.path);
  if (!isRecent || (isNamed && suspects.temporary.length === 0) || !(await file.isGzip())) return undefined;
  for (const other of isNamed ? suspects.temporary : await suspects.plain()) {
    if (dirname(other.path) !== dirname(file.path) || !isCopyOf(other) || (await other.isGzip())) continue;
    if (await file.isStartOf(other)) return other;
  }
  return undefined;
}

/** Lines written between the copy and the truncation may have been read, though the copy lacks them. */
async function longerOriginalOf(file: Found, matching: Matching): Promise<Cursor | undefined> {
  for (const cursor of file.derivedFrom.flatMap((path) => matching.lostAt(path, true))) {
    if (await isShorterCopy(file, cursor)) return cursor;
  }
  return undefined;
}

async function mayReplace(
  file: Found,
  earlier: readonly Cursor[],
  { context, edited }: Circumstances,
): Promise<boolean> {
  const name = shown(file.path);
  const cursor = edited === 'reread' ? undefined : await editedFrom(file, earlier);
  if (cursor) {
    if (context.follow && Math.abs(file.ageMs) < REWRITING_MS) return false;
    if (!file.isAsIn(entryAt(file.path))) throw new Unsteady(`${name} keeps being rewritten.`, file.path);
    refuse(
      'INPUT_EDITED',
      `${name} still holds rows that were read, but has been edited, cut or saved in another form within the ` +
        `${cursor.lines} lines already read, so reading it again would count rows twice. Put those lines back, ` +
        `or count anew with ${option({ reset: [context.name] })} and reset each state that it feeds too. ` +
        "To read such a file from its start anyway, give the source the option { edited: 'reread' }.",
    );
  }
  if (file.size > 0 && earlier.some(({ path }) => path === file.path)) {
    context.notice(
      `${name} was truncated or replaced, so it is read from its start as a new file. ` +
        'Any rows that were also in the old file count again, and any that it gained after it was last read are lost.',
    );
  }
  return true;
}
