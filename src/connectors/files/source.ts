// The source that every file format shares.
import { type Duration, parseDuration } from '../../base/duration.ts';
import { refuse } from '../../base/errors.ts';
import type { ListContext, Source } from '../../contracts/source.ts';
import { announceFileUse } from '../../io/file-uses.ts';
import { checkChoice } from '../options.ts';
import type { BinaryFormat } from './binary-format.ts';
import type { Hint, Position } from './cursor.ts';
import type { Format } from './format.ts';
import { isLossy } from './limits.ts';
import { Lister } from './listing.ts';
import { type AnyFormat, PartitionReader } from './partition-reader.ts';
import { absolute } from './paths.ts';
import { listAgain } from './replay-listing.ts';
import { isReplay, ReplayReader } from './replay-reader.ts';
import { encodingNamed } from './text.ts';

export interface ReadFileOptions {
  /** Reads all the files as one partition, in order of name or of modification time. */
  readonly sequence?: 'name' | 'mtime';
  /** For files without a BOM. By default a line is UTF-8 if it can be, and Windows-1252 if not. */
  readonly encoding?: 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252' | (string & {});
  /** What to do with a file that still holds rows that were read, but has changed among them. By default, `stop`. */
  readonly edited?: 'stop' | 'reread';
  /** A file that has been gone for this long is forgotten, and counts as new if it comes back. By default none is. */
  readonly forgetAfter?: Duration;
}

export const FILE_OPTIONS: readonly string[] = ['sequence', 'encoding', 'edited', 'forgetAfter'];

/** A check reads a row from this many partitions, which shows a wrong format or a missing column. */
const CHECKED_MAX = 16;

export function fileSource<T, L>(path: string, options: ReadFileOptions, format: Format<T, L>): Source<T> {
  const source = sourceOf(path, options, format);
  source.reread = (text, position) => {
    if (isLossy(text)) refuse('UNREADABLE', 'Only a part of the original text was kept.');
    const layouts = (position?.files ?? []).flatMap((cursor) => cursor.layout ?? []);
    return format.reread(text, [...(position?.layouts ?? []), ...layouts]);
  };
  return source;
}

export function binarySource<T>(
  path: string,
  options: Omit<ReadFileOptions, 'encoding'>,
  format: BinaryFormat<T>,
): Source<T> {
  return sourceOf<T, never>(path, options, format);
}

function sourceOf<T, L>(
  path: string,
  options: ReadFileOptions,
  format: AnyFormat<T, L>,
): Source<T, Position<L>> {
  announceFileUse({ connector: format.name, path, writes: false });
  const source = new FileSource(path, options, format);
  // A plain object, so that it can be spread into a source of the user's own.
  return {
    kind: format.kind,
    check: (context) => new FileSource(path, options, format).check(context),
    listsNews: true,
    partitions: async (context) => source.ready().lister.list(context),
    read: (_partition, position, limit, context) =>
      source.ready()[isReplay(context.hint) ? 'rereader' : 'reader'].read(position, limit, context),
    replay: async (context) => listAgain(source.ready().pattern, options.sequence === 'name', context),
    close() {
      source.close();
      if ('close' in format) format.close();
    },
  };
}

interface Setup<T, L> {
  readonly pattern: string;
  readonly lister: Lister;
  readonly reader: PartitionReader<T, L>;
  readonly rereader: ReplayReader<T, L>;
}

class FileSource<T, L> {
  readonly #path: string;
  readonly #options: ReadFileOptions;
  readonly #format: AnyFormat<T, L>;
  #setup: Setup<T, L> | undefined;

  constructor(path: string, options: ReadFileOptions, format: AnyFormat<T, L>) {
    this.#path = path;
    this.#options = options;
    this.#format = format;
  }

  /** Deferred, because a test may replace this source and leave its arguments without values. */
  ready(): Setup<T, L> {
    if (this.#setup) return this.#setup;
    const format = this.#format;
    const { name } = format;
    const { sequence, edited, encoding, forgetAfter } = this.#options;
    format.check?.();
    checkChoice(name, 'sequence', sequence, ['name', 'mtime']);
    checkChoice(name, 'edited', edited, ['stop', 'reread']);
    const pattern = absolute(this.#path, name);
    const forgetAfterMs =
      forgetAfter === undefined ? Infinity : parseDuration(forgetAfter, `The "forgetAfter" of ${name}`, 1);
    const isText = 'parse' in format;
    return (this.#setup = {
      pattern,
      rereader: new ReplayReader(format),
      lister: new Lister(pattern, { sequence, edited, forgetAfterMs, isText }),
      reader: new PartitionReader(
        format,
        pattern,
        encoding === undefined ? undefined : encodingNamed(String(encoding)),
      ),
    });
  }

  /** Leaves this instance closed. */
  async check(context: ListContext<Position<L>>): Promise<void> {
    try {
      const { lister, reader } = this.ready();
      const unread = (await lister.list(context)).filter(({ hint }) => (hint as Hint).files.length > 0);
      for (const { id, hint } of unread.slice(0, CHECKED_MAX)) {
        await reader.read(context.positions.get(id), 1, { ...context, hint });
      }
    } finally {
      this.close();
    }
  }

  close(): void {
    this.#setup?.lister.close();
    this.#setup?.reader.close();
    this.#setup?.rereader.close();
    this.#setup = undefined;
  }
}
