// A storage format: one delivery's picked rows, of all partitions, as lines. The first line is the header. One that
// starts with "/" names the folder of the rows below it, and the last is "=" and the SHA-256 of all before it.
import { createHash } from 'node:crypto';
import { refuse } from '../../base/errors.ts';

const VERSION = 1;
const NEWLINE = 10;

export interface Header {
  /** The id of the format that picked the rows. */
  readonly format: string;
  /** The txid of the segment before it, if that was not in a finished file yet, or 0. */
  readonly previous: number;
}

/** By folder, encoded rows. */
export type Placed = ReadonlyMap<string, readonly string[]>;

export async function* writeSegment(header: Header, parts: AsyncIterable<Placed>): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  let text = `${JSON.stringify({ version: VERSION, ...header })}\n`;
  for await (const placed of parts) {
    for (const [folder, rows] of placed) text += `/${folder}\n${rows.join('\n')}\n`;
    const bytes = Buffer.from(text);
    hash.update(bytes);
    text = '';
    yield bytes;
  }
  yield Buffer.from(`${text}=${hash.update(text).digest('hex')}\n`);
}

/** Hands over whole lines of rows as they come. They can be trusted only once it has resolved. */
export async function readSegment(
  bytes: AsyncIterable<Buffer> | Iterable<Buffer>,
  take: (header: Header, folder: string, lines: string) => void,
): Promise<Header | 'damaged'> {
  const hash = createHash('sha256');
  let header: Header | undefined;
  let folder = '';
  let held: Buffer[] = [];
  for await (const piece of bytes) {
    // The last line so far is held back, since it may be the checksum.
    const end = piece.subarray(0, -1).lastIndexOf('\n') + 1;
    if (end === 0 && (piece.length === 0 || held.at(-1)?.at(-1) !== NEWLINE)) {
      if (piece.length > 0) held.push(piece);
      continue;
    }
    const block = Buffer.concat([...held, piece.subarray(0, end)]);
    held = [piece.subarray(end)];
    hash.update(block);
    const text = block.toString();
    let at = 0;
    if (!header) header = headerOf(text.slice(0, (at = text.indexOf('\n') + 1)));
    if (!header) return 'damaged';
    while (at < text.length) {
      const isFolder = text[at] === '/';
      const next = text.indexOf(isFolder ? '\n' : '\n/', at) + 1 || text.length;
      if (isFolder) folder = text.slice(at + 1, next - 1);
      else take(header, folder, text.slice(at, next));
      at = next;
    }
  }
  return header && Buffer.concat(held).toString() === `=${hash.digest('hex')}\n` ? header : 'damaged';
}

function headerOf(line: string): Header | undefined {
  const version = Number(/^\{"version":(\d+),/.exec(line)?.[1]);
  if (version > VERSION)
    refuse(
      'OUTPUT_CHANGED',
      'Rows for writeFiles were staged by a newer Leister. Run that one to finish them.',
    );
  try {
    return version === VERSION ? (JSON.parse(line) as Header) : undefined;
  } catch {
    return undefined;
  }
}
