// Appends deliveries to a file exactly once. Bytes are only ever added: after a crash the file holds a prefix
// of what is delivered again, so the sink checks that prefix and writes the rest.
import * as fs from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { codeOf, refuse, UnreachableError } from '../../base/errors.ts';
import type { Delivery, Sink, SinkCheckContext, SinkContext } from '../../contracts/sink.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { announceFileUse } from '../../io/file-uses.ts';
import { tryLock } from '../../io/lock.ts';
import { makeFolder, syncPath } from '../../io/sync-path.ts';
import { wholeOf, writers, type Parts } from '../parts.ts';
import { readAt } from './content.ts';
import { PRINT_BYTES, tailPrint } from './cursor.ts';
import { absolute, explain, shown } from './paths.ts';
import { render, type Rendered, type Rendering } from './rendered.ts';

const fdatasync = promisify(fs.fdatasync);

/** How long a run whose state a restore has replaced may take to notice, and to let go of its file. */
const HANDOVER_MS = 5000;

/** A storage format: the file as the last finished delivery left it. */
interface Mark<L> {
  readonly path: string;
  readonly inode: string;
  readonly length: number;
  readonly tail: string;
  readonly delivered?: Delivery;
  /** The lineage that wrote whatever lies past `length`. If absent, that of `delivered`. */
  readonly lineage?: string;
  /** What the format fixed when it began the file, such as a CSV's columns. */
  readonly layout?: L;
}

interface Writer<T, L> {
  readonly name: string;
  readonly kind: string;
  check?(): void;
  /** There is no layout at the start of a file. */
  prepare(parts: Parts<T>, layout: L | undefined, name: string): Awaitable<Rendering<T, L>>;
}

export function fileSink<T, L>(path: string, writer: Writer<T, L>): Sink<T> {
  announceFileUse({ connector: writer.name, path, writes: true });
  let output: Output<T, L> | undefined;
  let closes = 0;
  const open = async (context: SinkContext<Mark<L>>): Promise<Output<T, L>> => {
    if (output) return output;
    writer.check?.();
    const opening = new Output(absolute(path, writer.name), writer);
    const closesBefore = closes;
    await opening.guard(async () => {
      await opening.open(context);
      // A run that was stopped while it waited for the lock must not keep it.
      if (closes !== closesBefore) throw new UnreachableError('it was closed while it was being opened.');
    }, true);
    return (output = opening);
  };
  const sink: Sink<T, Mark<L>> = {
    kind: writer.kind,
    async check(context) {
      writer.check?.();
      const checking = new Output(absolute(path, writer.name), writer);
      await checking.guard(async () => checking.check(context), true);
    },
    async open(context) {
      output?.refuseOtherUser(context);
      await open(context);
    },
    ...writers<T, Mark<L>>(async (parts, delivery, context) => {
      const opened = await open(context);
      await opened.guard(() => opened.write(parts, delivery, context), false);
    }),
    close() {
      closes++;
      output?.close();
      output = undefined;
    },
  };
  return sink;
}

class Output<T, L> {
  readonly #path: string;
  readonly #writer: Writer<T, L>;
  #lock: { release(): void } | undefined;
  #fd: number | undefined;
  #mark!: Mark<L>;
  #user: SinkCheckContext<Mark<L>> | undefined;

  constructor(path: string, writer: Writer<T, L>) {
    this.#path = path;
    this.#writer = writer;
  }

  async guard(work: () => Promise<void>, closeOnError: boolean): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (closeOnError) this.close();
      throw explain(error, 'write', this.#path);
    }
  }

  /** Refuses what `open` would, apart from a lock, which the run that is to be taken over holds. */
  check({ mark, name }: SinkCheckContext<Mark<L>>): void {
    const path = this.#path;
    if (!this.#checkPath()) return checkFolder(dirname(path));
    const lock = lockOf(path);
    if (!fs.existsSync(lock)) checkFolder(dirname(lock));
    fs.accessSync(path, fs.constants.R_OK | fs.constants.W_OK);
    if (!(mark && this.#resume(path, mark)) && fs.statSync(path).size > 0) this.#refuseContent(mark, name);
    this.close();
  }

  /** One object may be given to two runs, or under two names. They would skip each other's txids. */
  refuseOtherUser({ lineage, name }: SinkCheckContext<Mark<L>>): void {
    if (this.#user?.lineage !== lineage || this.#user.name !== name) this.#refuseLocked();
  }

  async open(context: SinkContext<Mark<L>>): Promise<void> {
    const path = this.#path;
    this.#user = context;
    this.#checkPath();
    makeFolder(dirname(path));
    fs.closeSync(fs.openSync(path, 'a'));
    this.#lock = tryLock(lockOf(path));
    const { mark } = context;
    // The file is this checkpoint's own, so the lock is with a run that was taken over and has yet to stop.
    if (!this.#lock && mark && lineageOf(mark) === context.lineage) {
      throw new UnreachableError(
        `another run or another sink is writing to ${shown(path)}, and must stop first.`,
      );
    }
    // After a restore the holder may be the run that was replaced, or one on another state, which stays.
    for (let waitedMs = 0; !this.#lock && mark?.path === path && waitedMs < HANDOVER_MS; waitedMs += 50) {
      await sleep(50);
      this.#lock = tryLock(lockOf(path));
    }
    if (!this.#lock) this.#refuseLocked();
    if (mark && this.#resume(path, mark)) return;
    // After a restore, what follows the mark is not a torn delivery but the rows of the abandoned run.
    if (mark && lineageOf(mark) === context.lineage && this.#resumeMoved(mark)) return;
    await this.#begin(mark, context);
  }

  async write(parts: Parts<T>, delivery: Delivery, context: SinkContext<Mark<L>>): Promise<void> {
    const { delivered } = this.#mark;
    if (delivered?.lineage === delivery.lineage && delivery.txid <= delivered.txid) {
      return context.recordOnDelivery(this.#mark);
    }
    if (wholeOf(parts)?.length === 0) return;
    if (this.#wasTakenAway(context.lineage)) await this.#begin(this.#mark, context);
    let mark = this.#mark;
    const fd = (): number => this.#fdAt(mark);
    const rendering = await this.#writer.prepare(parts, mark.layout, shown(this.#path));
    const rendered = await render(parts, rendering, { fd, from: mark.length, to: fs.fstatSync(fd()).size });
    // All that follows takes the file and its mark to be as they were before those waits.
    fd();
    const start = rendered.written;
    if (start === undefined) {
      // Refused, unless the file with the foreign bytes has been moved out of the way.
      await this.#begin(mark, context);
      return this.write(parts, delivery, context);
    }
    if (rendered.length === 0) return;
    let lineage = lineageOf(mark);
    if (lineage !== context.lineage && start < rendered.length) {
      // The abandoned run's rows end here, so a crash from now on tears a delivery of this lineage.
      lineage = context.lineage;
      if (start === 0) await context.record((this.#mark = mark = { ...mark, lineage }));
    }
    await this.#append(rendered, start, mark);
    const { layout } = rendering;
    const length = mark.length + rendered.length;
    this.#mark = {
      ...mark,
      length,
      tail: tailAt(fd(), length),
      delivered: { lineage: delivery.lineage, txid: delivery.txid },
      ...(lineage !== undefined && { lineage }),
      ...(layout !== undefined && { layout }),
    };
    context.recordOnDelivery(this.#mark);
  }

  /** Writes all but what is there already. If the parts stop coming, it leaves whole lines, as a crash might. */
  async #append({ buffers }: Rendered, start: number, mark: Mark<L>): Promise<void> {
    const writing = async (write: (fd: number) => unknown): Promise<void> => {
      const fd = this.#fdAt(mark);
      try {
        await write(fd);
      } catch (error) {
        // Half a line would be completed by the next run, but until then it would trouble readers.
        if (start === 0) fs.ftruncateSync(this.#fdAt(mark), mark.length);
        throw error;
      }
    };
    let passed = 0;
    for await (const bytes of buffers) {
      if (fs.fstatSync(this.#fdAt(mark)).size < mark.length + passed)
        throw new UnreachableError(`${shown(this.#path)} was cut short while rows were written to it.`);
      await writing((fd) => {
        for (let at = Math.max(0, start - passed); at < bytes.length;)
          at += fs.writeSync(fd, bytes, at, bytes.length - at, mark.length + passed + at);
      });
      passed += bytes.length;
    }
    await writing(fdatasync);
  }

  /** After a wait, the sink may be closed and its descriptor another file's, or another run may have gone on with it. */
  #fdAt(mark: Mark<L>): number {
    if (this.#fd !== undefined && this.#mark === mark) return this.#fd;
    throw new UnreachableError(
      `${shown(this.#path)} was closed or taken over while rows were written to it.`,
    );
  }

  close(): void {
    this.#use(undefined);
    this.#lock?.release();
    this.#lock = undefined;
  }

  #use(fd: number | undefined): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = fd;
  }

  /** Goes on with the file at `path` if it is the one that the mark describes. */
  #resume(path: string, mark: Mark<L>): boolean {
    this.#use(fs.openSync(path, 'r+'));
    const inode = inodeOf(fs.fstatSync(this.#fd!, { bigint: true }));
    const isOurs =
      mark.length === 0
        ? mark.path === this.#path && mark.inode === inode
        : tailAt(this.#fd!, mark.length) === mark.tail;
    if (isOurs) this.#mark = { ...mark, path: this.#path, inode };
    return isOurs;
  }

  /** A file that was renamed after a crash may hold part of a delivery, which has to be finished there. */
  #resumeMoved(mark: Mark<L>): boolean {
    if (mark.length === 0 || fs.statSync(this.#path).size > 0) return false;
    const folder = dirname(this.#path);
    return fs.readdirSync(folder).some((name) => {
      const stats = fs.lstatSync(join(folder, name), { bigint: true, throwIfNoEntry: false });
      const grown = stats?.isFile() && inodeOf(stats) === mark.inode && stats.size > mark.length;
      return grown && this.#resume(join(folder, name), mark);
    });
  }

  /** Starts a new file, which has to be empty. */
  async #begin(old: Mark<L> | undefined, context: SinkContext<Mark<L>>): Promise<void> {
    const path = this.#path;
    makeFolder(dirname(path));
    this.#use(fs.openSync(path, fs.constants.O_RDWR | fs.constants.O_CREAT));
    const stats = fs.fstatSync(this.#fd!, { bigint: true });
    if (stats.size > 0) this.#refuseContent(old, context.name);
    syncPath(dirname(path));
    const { lineage } = context;
    const mark = { path, inode: inodeOf(stats), length: 0, tail: tailPrint(Buffer.alloc(0)), lineage };
    this.#mark = old?.delivered ? { ...mark, delivered: old.delivered } : mark;
    await context.record(this.#mark);
    if (old && old.length > 0) {
      context.notice(`${shown(path)} is a new file: the rows written earlier are not repeated in it.`);
    }
  }

  /** Whether the file was moved, removed or emptied, with no delivery left half done in it. */
  #wasTakenAway(lineage: string): boolean {
    const { length, inode, tail } = this.#mark;
    const { size } = fs.fstatSync(this.#fd!);
    if (size < length || tailAt(this.#fd!, length) !== tail) return true;
    const there = fs.statSync(this.#path, { bigint: true, throwIfNoEntry: false });
    const isTorn = size > length && lineageOf(this.#mark) === lineage;
    if (isTorn || (there && inodeOf(there) === inode)) return false;
    return !(there && this.#resume(this.#path, this.#mark));
  }

  /** The file there, if any. Refuses a path that cannot be an output. */
  #checkPath(): fs.Stats | undefined {
    const stats = fs.statSync(this.#path, { throwIfNoEntry: false });
    if (stats && !stats.isFile()) {
      this.#refuse(
        'OUTPUT_UNWRITABLE',
        `it is ${stats.isDirectory() ? 'a folder' : 'a pipe or a device'}. Give the path of a file.`,
      );
    }
    if (this.#path.endsWith('.gz')) this.#refuse('USAGE', 'outputs are not compressed. Leave out the ".gz".');
    return stats;
  }

  #refuseLocked(): never {
    this.#refuse(
      'OUTPUT_LOCKED',
      'another run or another sink is writing to it. Give each a file of its own.',
    );
  }

  #refuseContent(old: Mark<L> | undefined, sink: string): never {
    if (old?.path === this.#path && old.length > 0) {
      this.#refuse(
        'OUTPUT_CHANGED',
        'it is not as this checkpoint left it. Move it away and run again: the rows still to be written go to a new file.',
      );
    }
    this.#refuse(
      'OUTPUT_EXISTS',
      `it already holds data that sink "${sink}" did not write under this state. ` +
        'Move it away, delete it or give another path.',
    );
  }

  #refuse(code: string, why: string): never {
    refuse(code, `Cannot write ${shown(this.#path)}: ${why}`);
  }
}

const lineageOf = (mark: Mark<unknown>): string | undefined => mark.lineage ?? mark.delivered?.lineage;

const inodeOf = (stats: fs.BigIntStats): string => String(stats.ino);

function tailAt(fd: number, length: number): string {
  const size = Math.min(length, PRINT_BYTES);
  return tailPrint(readAt(fd, length - size, size));
}

/** Beside the real file, so that two names for it share one lock. */
function lockOf(path: string): string {
  const real = fs.realpathSync(path);
  return join(dirname(real), `.${basename(real)}.lock`);
}

/** Throws what making a file in this folder would. If the folder is missing, it can be made in its parent. */
export function checkFolder(folder: string): void {
  try {
    // The separator makes this fail for a file.
    fs.accessSync(join(folder, sep), fs.constants.W_OK | fs.constants.X_OK);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || dirname(folder) === folder) throw error;
    checkFolder(dirname(folder));
  }
}
