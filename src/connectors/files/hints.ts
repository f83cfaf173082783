// Says what each partition has to read, given which file is which.
import { total } from '../../base/total.ts';
import type { Partition } from '../../contracts/source.ts';
import { INFLATER_BYTES, versionOf } from './content.ts';
import type { Hint, Pending } from './cursor.ts';
import { QUIET_MS } from './limits.ts';
import { hasGzipName } from './names.ts';
import { shown } from './paths.ts';
import type { Member } from './roll.ts';
import { compare } from './scan.ts';
import type { Survey } from './survey.ts';

/** A writer may add to a renamed log until it is told to reopen. */
export const HANDOVER_MS = 5000;
/** How long a file of a sequence must be left alone before the next is begun, and how long if it looks unfinished. */
const SETTLING_MS = { follow: [1000, QUIET_MS], plain: [0, 2000] } as const;
/** Files that are written side by side for longer than this are not copies under way, and both are read. */
const HOLD_MS_MAX = 600_000;
/** Two files that are made one after the other may get times that are this far out of order. */
const CLOCK_SLACK_MS = 50;

function isRotated({ file, cursor, home }: Member, survey: Survey): boolean {
  return home !== undefined || (cursor !== undefined && file.rotatedFrom.some((path) => survey.at(path)));
}

function pendingOf(member: Member, survey: Survey, closed: boolean): Pending {
  const { key, file, cursor, home, former, isSibling } = member;
  const { path, real, inode } = file;
  return {
    key,
    path,
    inode,
    version: versionOf(file.stats),
    closed: isRotated(member, survey) ? file.ageMs > HANDOVER_MS : closed,
    bytesBefore: 0,
    bytesAfter: 0,
    ...(home && { home }),
    ...(real !== path && { real }),
    ...(cursor && { cursor }),
    ...(cursor?.shelf && { shelf: cursor.shelf }),
    ...(former && { former }),
    ...(isSibling && { isSibling }),
  };
}

const NOTHING: Hint = Object.freeze({ files: [] });

/** The partition of a file of a glob. It is the one from `before` unless it has news, so that the run need not look. */
export function partitionOf(
  member: Member,
  survey: Survey,
  isText: boolean,
  before: Partition | undefined,
): Partition {
  const { key: id, file, cursor, isFinished } = member;
  if (before && isFinished) return before;
  const pending = isFinished ? undefined : pendingOf(member, survey, false);
  if (before && pending!.closed === (before.hint as Hint).files[0]!.closed) return before;
  const isGzip = cursor?.gzip !== undefined || hasGzipName(file.path);
  return Object.freeze({
    id,
    label: shown(file.path),
    hint: pending ? Object.freeze({ files: [pending] }) : NOTHING,
    heldBytes: pending && (isGzip || !isText) ? INFLATER_BYTES : 0,
  });
}

interface SequenceOptions {
  readonly order: 'name' | 'mtime' | undefined;
  readonly follow: boolean;
  readonly isText: boolean;
}

/** What a plain path or a sequence has to read, in order. */
export async function pendingInOrder(
  given: readonly Member[],
  survey: Survey,
  { order, follow, isText }: SequenceOptions,
): Promise<Pending[]> {
  if (given.every(({ isFinished }) => isFinished)) return [];
  const members =
    order === 'mtime' ? given.toSorted((a, b) => compare(a.file.stats.mtimeNs, b.file.stats.mtimeNs)) : given;
  // By name, `app.log` comes before its rotations, but it is the one being written.
  const live = new Set(members.flatMap(({ file }) => file.derivedFrom));
  const filled = members.filter(({ file, isFinished }) => file.size > 0 || !isFinished);
  const [whole, unfinished] = SETTLING_MS[follow ? 'follow' : 'plain'];
  const last = filled.findLastIndex(({ file }) => file.size > 0);
  const size = total(filled, ({ file }) => file.size);
  const pending: Pending[] = [];
  let bytesBefore = 0;
  for (const [i, member] of filled.entries()) {
    const { file } = member;
    const next = i < last && !live.has(file.path) ? filled[i + 1]!.file : undefined;
    let isGrowing = false;
    if (next && Math.abs(file.ageMs) < unfinished) {
      const isInDoubt =
        file.modifiedMs > next.bornMs + CLOCK_SLACK_MS || (isText && (await file.endsMidLine()));
      isGrowing = isInDoubt || file.ageMs < whole;
    }
    const isOld = isRotated(member, survey) || file.derivedFrom.some((path) => survey.at(path));
    const holds = isGrowing && !isOld && Date.now() - next!.bornMs < HOLD_MS_MAX;
    if (!member.isFinished || holds) {
      const place = { bytesBefore, bytesAfter: size - bytesBefore - file.size };
      pending.push({
        ...pendingOf(member, survey, next !== undefined && !isGrowing),
        ...place,
        ...(holds && { holds }),
      });
    }
    bytesBefore += file.size;
  }
  return pending;
}
