// Pieces wait for their commit in files beside the state. They are of no use after a crash, so they are never synced,
// and their layout is no promise.
import { randomUUID } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readdirSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import { codeOf, UnreachableError } from '../../base/errors.ts';
import type { WriteSet } from '../../contracts/store.ts';
import { explain } from './errors.ts';
import { targetOf } from './reading.ts';
import { bufferOf, type Changes, type ChangeStream } from './tree/changes.ts';
import { lineEnd } from './tree/lines.ts';
import type { Pack } from './tree/pack-writer.ts';

/** A commit merges all its pieces at once, and holds one frame of each. */
const FRAME_BYTES = 1 << 15;
/** A frame starts with its length and its checksum. */
const HEADER_BYTES = 8;

/** Where some frames lie in a file. */
interface Stretch {
  readonly from: number;
  readonly to: number;
}

/** What a write set has beside its entries and timers. */
export type Records = Omit<WriteSet, 'entries' | 'timers'>;

export interface Piece {
  readonly file: string;
  readonly changes: readonly (Omit<Changes, 'lines' | 'packs'> & Record<'lines' | 'packs', Stretch>)[];
  readonly records: Stretch;
}

/** It covers the frame's place, so that a frame from elsewhere does not pass. */
const sumOf = (file: string, at: number, body: Buffer): number => crc32(`${file} ${at}`, crc32(body));

function* inWholeLines(lines: Buffer): Generator<Buffer, void, void> {
  for (let start = 0; start < lines.length;) {
    const end = lineEnd(lines, Math.min(start + FRAME_BYTES, lines.length - 1));
    yield lines.subarray(start, end);
    start = end;
  }
}

export class PieceFolder {
  readonly #state: string;
  readonly #folder: string;

  constructor(state: string) {
    this.#state = state;
    this.#folder = `${resolve(targetOf(state))}-staged`;
  }

  write(changes: readonly Changes[], records: Records): Piece {
    const file = randomUUID();
    const parts: Buffer[] = [];
    let at = 0;
    const add = (bodies: Iterable<Buffer>): Stretch => {
      const from = at;
      for (const body of bodies) {
        const header = Buffer.allocUnsafe(HEADER_BYTES);
        header.writeUInt32LE(body.length, 0);
        header.writeUInt32LE(sumOf(file, at, body), 4);
        parts.push(header, body);
        at += HEADER_BYTES + body.length;
      }
      return { from, to: at };
    };
    const piece = {
      file,
      changes: changes.map(({ lines, packs, ...tree }) => ({
        ...tree,
        lines: add(inWholeLines(bufferOf(lines))),
        packs: add(packs.map((pack) => serialize(pack))),
      })),
      records: add([serialize(records)]),
    };
    try {
      mkdirSync(this.#folder, { recursive: true });
      writeFileSync(join(this.#folder, file), Buffer.concat(parts), { mode: 0o600 });
    } catch (error) {
      this.remove([piece]);
      throw explain(error, this.#folder);
    }
    return piece;
  }

  /** Nothing is read until their lines are. */
  changesOf({ file, changes }: Piece): ChangeStream[] {
    return changes.map(({ lines, packs, ...tree }) => ({
      ...tree,
      bytes: lines.to - lines.from,
      buffers: this.#frames(file, lines),
      packBytes: packs.to - packs.from,
      packs: this.#packs(file, packs),
    }));
  }

  recordsOf({ file, records }: Piece): Records {
    return deserialize(this.#frame(file, records)) as Records;
  }

  remove(pieces: readonly Pick<Piece, 'file'>[]): void {
    for (const { file } of pieces) quietly(() => rmSync(join(this.#folder, file)));
  }

  /** The folder stays, since a task of an abandoned attempt may be about to write there. */
  empty(): void {
    quietly(() => this.remove(readdirSync(this.#folder).map((file) => ({ file }))));
  }

  discard(): void {
    quietly(() => rmSync(this.#folder, { recursive: true }));
  }

  *#packs(file: string, stretch: Stretch): Generator<Pack, void, void> {
    for (const frame of this.#frames(file, stretch)) yield deserialize(frame) as Pack;
  }

  *#frames(file: string, { from, to }: Stretch): Generator<Buffer, void, void> {
    while (from < to) {
      const body = this.#frame(file, { from, to });
      from += HEADER_BYTES + body.length;
      yield body;
    }
  }

  /** The first of a stretch. No file stays open, since a commit may have more pieces than a process has descriptors. */
  #frame(file: string, { from, to }: Stretch): Buffer {
    let fd: number | undefined;
    try {
      fd = openSync(join(this.#folder, file), 'r');
      const header = Buffer.alloc(HEADER_BYTES);
      readSync(fd, header, 0, HEADER_BYTES, from);
      const body = Buffer.allocUnsafe(Math.min(header.readUInt32LE(0), to - from));
      const length = readSync(fd, body, 0, body.length, from + HEADER_BYTES);
      if (length === body.length && sumOf(file, from, body) === header.readUInt32LE(4)) return body;
      throw this.#lost('changed or cut short');
    } catch (error) {
      throw codeOf(error) === 'ENOENT' ? this.#lost('deleted') : error;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  /** The state is whole, so another attempt can stage the batch again. */
  #lost(what: string): UnreachableError {
    return new UnreachableError(
      `A file in ${this.#folder} was ${what} before its batch was committed to ${this.#state}. ` +
        'Leave that folder alone during a run.',
    );
  }
}

/** What cannot be removed only takes room, and the next recovery tries again. */
function quietly(remove: () => void): void {
  try {
    remove();
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
  }
}
