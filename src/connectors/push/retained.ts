// Pushed rows as they are kept in the state, and reading them again.
import { decode } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import type { Archive, ArchiveReader, ReadResult } from '../../contracts/source.ts';

/** A place in the archive: after a block, and so many rows into the next. */
export interface Mark {
  readonly after: string;
  readonly skip: number;
}

/** A storage format. */
export interface Position {
  /** Rows are counted within one run. A position saved by another says nothing about this one's rows. */
  readonly run: string;
  readonly next: number;
  /** In the origin of the last row. It counts on through all runs, and is `next` where it is missing. */
  readonly number?: number;
  /** The first block, while every row that was read is in the archive. */
  readonly first?: string;
  readonly mark?: Mark;
  /** The source was reset, and reads the archive before it takes new rows. */
  readonly isRereading?: true;
}

const START: Mark = { after: '', skip: 0 };

export const lastNumber = (position: Position | undefined): number => position?.number ?? position?.next ?? 0;

/** Adds encoded rows, which follow `position`, and gives what their own position must say of it. */
export function retain(
  archive: Archive,
  texts: readonly string[],
  position: Position | undefined,
): Pick<Position, 'first' | 'mark'> {
  const key = archive.add(`[${lastNumber(position) + 1},${texts.join(',')}]`, texts.length);
  const first = position ? position.first : key;
  return { mark: { after: key, skip: 0 }, ...(first !== undefined && { first }) };
}

/** The next retained rows, up to `end` if that is given. */
export async function readRetained<T>(
  archive: ArchiveReader,
  position: Position | undefined,
  { limit, prefix, end }: { limit: number; prefix: string; end?: Mark },
): Promise<ReadResult<T, Position> | undefined> {
  let { first, mark = START } = position ?? {};
  const rows: T[] = [];
  const numbers: number[] = [];
  for (const { key, text } of await archive.after(mark.after, mark.skip + limit)) {
    const [number, ...all] = decode(text) as [number, ...T[]];
    const to = Math.min(mark.skip + limit - rows.length, mark.after === end?.after ? end.skip : all.length);
    if (to <= mark.skip) break;
    for (let i = mark.skip; i < to; i++) {
      rows.push(all[i]!);
      numbers.push(number + i);
    }
    first ??= key;
    mark = to === all.length ? { after: key, skip: 0 } : { ...mark, skip: to };
    if (mark.skip > 0) break;
  }
  if (rows.length === 0) return undefined;
  const next: Position = {
    run: '',
    next: 0,
    number: numbers.at(-1)!,
    first: first!,
    mark,
    isRereading: true,
  };
  return { rows, position: next, origin: { prefix, numbers } };
}

/** Where the rows end that were read up to a position. It throws unless the archive has them all. */
export async function endOfRetained(archive: ArchiveReader, { first, mark }: Position): Promise<Mark> {
  if (first === undefined) refuse('INPUT_GONE', 'some of its rows were pushed while it had no retain.');
  const [oldest] = await archive.after('', 1);
  if (oldest?.key !== first)
    refuse('INPUT_GONE', 'its oldest rows have expired, or were removed by a reset.');
  return mark!;
}
