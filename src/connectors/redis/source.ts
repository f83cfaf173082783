import { isUtf8 } from 'node:buffer';
import { preview, refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type {
  ListContext,
  Partition,
  ReadContext,
  ReadResult,
  Source,
  Unreadable,
} from '../../contracts/source.ts';
import { parseAddress } from '../../io/redis/address.ts';
import { RedisConnection } from '../../io/redis/connection.ts';
import { checkRedisOptions } from './options.ts';
import {
  examine,
  printOf,
  START,
  type Finding,
  type Position,
  type RawEntry,
  type StreamReading,
} from './position.ts';
import { readStream } from './read-stream.ts';
import { checkEnds, entriesUpTo } from './replay.ts';

/** An entry of a Redis stream. */
export interface RedisEntry<V = string> {
  readonly stream: string;
  readonly id: string;
  /** The first part of the id: epoch milliseconds, if Redis chose it. */
  readonly time: number;
  readonly fields: Record<string, V>;
}

interface Options<Binary> {
  readonly url: string;
  /** The key of a stream, or a list of them. */
  readonly stream: string | readonly string[];
  /** Where a stream with no saved position starts. Default: `earliest`. */
  readonly start?: 'earliest' | 'latest';
  /** What to do about entries that were removed before they were read. Default: `stop`. */
  readonly onLoss?: 'stop' | 'skip';
  /** Gives the fields' values as bytes. */
  readonly binary?: Binary;
}

/** A wait ends after this long at most, so that a deleted stream or a dead server is noticed. */
const BLOCK_MS = 5000;

const CHOICES = { start: ['earliest', 'latest'], onLoss: ['stop', 'skip'], binary: [false, true] };

/** Reads one stream or several, each as a partition. The position is kept in the checkpoint, not in Redis. */
export function readRedisStream<Binary extends boolean = false>(
  options: Options<Binary>,
): Source<RedisEntry<Binary extends true ? Uint8Array : string>> {
  checkRedisOptions(options, ['url', 'stream', ...Object.keys(CHOICES)], 'readRedisStream');
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = options[name as keyof typeof CHOICES];
    if (value === undefined || (choices as unknown[]).includes(value)) continue;
    const allowed = choices.map((choice) => preview(choice)).join(' or ');
    refuse('USAGE', `The "${name}" of readRedisStream is ${preview(value)}. Give ${allowed}.`);
  }
  const source: Source<RedisEntry<unknown>, Position> = new StreamSource(options);
  return source as Source<never>;
}

class StreamSource implements Source<RedisEntry<unknown>, Position> {
  readonly kind = 'redis-stream';
  readonly #options: Options<boolean>;
  /** By stream, one for each wait, since a blocked connection serves nothing else. `null` is the one for reads. */
  readonly #connections = new Map<string | null, RedisConnection>();
  #committed = new Map<string, Position>();

  constructor(options: Options<boolean>) {
    this.#options = options;
  }

  async check(context: ListContext<Position>): Promise<void> {
    const own = new StreamSource(this.#options);
    try {
      for (const stream of own.partitions(context)) {
        await own.read(stream, context.positions.get(stream), 1, { ...context, hint: undefined });
      }
    } finally {
      own.close();
    }
  }

  partitions({ positions }: { positions: ReadonlyMap<string, Position> }): string[] {
    const names = [this.#options.stream].flat();
    if (names.length === 0 || !names.every((name) => typeof name === 'string')) {
      refuse('USAGE', 'readRedisStream needs "stream": the key of a stream, or a list of them.');
    }
    this.#committed = new Map(positions);
    return [...new Set(names)];
  }

  /** A partition's hint is its committed position. */
  async replay({ positions }: ListContext<Position>): Promise<Partition[]> {
    const connection = new RedisConnection(parseAddress(this.#options.url));
    try {
      for (const [stream, end] of positions) await checkEnds(connection, stream, end);
    } finally {
      connection.close();
    }
    return Array.from(positions, ([id, hint]) => ({ id, hint }));
  }

  committed(stream: string, position: Position): void {
    this.#committed.set(stream, position);
  }

  async read(
    stream: string,
    saved: Position | undefined,
    limit: number,
    context: ReadContext,
  ): Promise<ReadResult<RedisEntry<unknown>, Position>> {
    const connection = this.#connection(null);
    const { binary = false } = this.#options;
    if (context.hint) {
      const entries = await entriesUpTo(connection, stream, context.hint as Position, saved?.id, limit);
      const id = entries.at(-1)?.[0];
      return { ...rowsOf(stream, entries, binary), position: id && { ...START, id: String(id) } };
    }
    const isLatest = !saved && this.#options.start === 'latest';
    const reading = await readStream(connection, stream, (saved ?? START).id, isLatest ? 0 : limit);
    const what = `stream ${JSON.stringify(stream)} at ${connection.address.shown}`;
    if (reading.type !== 'stream' && reading.type !== 'none') {
      refuse('INPUT_FORMAT', `There is no ${what}: that key holds a ${reading.type}.`);
    }
    if (reading.type === 'none' && !saved?.passed) {
      if (context.follow) context.notice(`There is no ${what} yet. Waiting for it.`);
      else if (!saved) {
        refuse(
          'INPUT_MISSING',
          `There is no ${what}. Check the key, or wait for it with ${option({ follow: true })}.`,
        );
      }
    }

    const from = saved
      ? this.#resume(saved, reading, what, context)
      : isLatest
        ? { id: reading.lastId, passed: reading.added }
        : { id: START.id, passed: reading.added - reading.length };
    const last = reading.entries.at(-1);
    const passed = from.passed + reading.entries.length;
    const first = from.first ?? (from.print ? undefined : reading.entries[0]?.[0].toString());
    return {
      ...rowsOf(stream, reading.entries, binary),
      position: last ? { id: String(last[0]), passed, print: printOf(last), ...(first && { first }) } : from,
      progress: { done: passed, total: reading.added },
    };
  }

  /** The position, once entries that are lost are counted as passed. */
  #resume(saved: Position, reading: StreamReading, what: string, context: ReadContext): Position {
    const finding = examine(saved, reading);
    if (finding.kind === 'sound') return saved;
    const problem = `The ${what} ${describe(finding, saved, reading)}`;
    if (finding.kind === 'rewritten' || this.#options.onLoss !== 'skip') {
      const advice =
        finding.kind === 'rewritten'
          ? `Bring its data back, or run with ${option({ reset: [context.name] })} to read the source anew.`
          : `To go on without what is lost, set onLoss: 'skip'.`;
      refuse('INPUT_LOST', `${problem} ${advice}`);
    }
    context.notice(`WARNING: ${problem} Going on with what is left.`);
    return finding.kind === 'removed'
      ? { ...saved, passed: saved.passed + finding.count }
      : { id: saved.id, passed: reading.added - reading.length, ...(saved.first && { first: saved.first }) };
  }

  /** It waits from the committed id, not from `$`, so an entry that comes while it connects still ends the wait. */
  async wait(stream: string, signal: AbortSignal): Promise<void> {
    const connection = this.#connection(stream);
    const { id } = this.#committed.get(stream) ?? START;
    const abort = (): void => connection.close();
    signal.addEventListener('abort', abort);
    try {
      await connection.send(['XREAD', 'COUNT', '1', 'BLOCK', String(BLOCK_MS), 'STREAMS', stream, id]);
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  close(): void {
    for (const connection of this.#connections.values()) connection.close();
  }

  #connection(use: string | null): RedisConnection {
    let connection = this.#connections.get(use);
    if (!connection)
      this.#connections.set(use, (connection = new RedisConnection(parseAddress(this.#options.url))));
    return connection;
  }
}

function describe(finding: Finding, { id }: Position, { added }: StreamReading): string {
  if (finding.kind === 'removed') {
    const entries = finding.count === 1 ? '1 entry' : `${finding.count} entries`;
    return `has lost ${entries} that had not been read, by trimming or deletion. It was read up to ${id}.`;
  }
  if (finding.kind === 'rewritten') {
    return `is not the one that was read up to ${id}: it was made again, or the server has lost writes.`;
  }
  return `was deleted${added > 0 ? ' and made again' : ''} after it was read up to ${id}. Later entries may be lost.`;
}

function rowsOf(
  stream: string,
  entries: readonly RawEntry[],
  binary: boolean,
): { rows: RedisEntry<unknown>[]; unreadable: Unreadable[] } {
  const rows: RedisEntry<unknown>[] = [];
  const unreadable: Unreadable[] = [];
  for (const [rawId, parts] of entries) {
    const id = rawId.toString('latin1');
    const pairs: [string, unknown][] = [];
    let cause: string | undefined;
    for (let i = 0; i < parts.length; i += 2) {
      const [name, value] = [parts[i]!, parts[i + 1]!];
      // A copy, or the value would keep the whole reply alive.
      pairs.push([name.toString(), binary ? new Uint8Array(value) : value.toString()]);
      if (!isUtf8(name)) cause = 'The name of a field is not UTF-8.';
      else if (!binary && !isUtf8(value)) {
        cause = `The field ${preview(name.toString(), 60)} is not UTF-8. To read bytes, set binary: true.`;
      }
    }
    const fields = Object.fromEntries(pairs);
    if (Object.keys(fields).length < pairs.length) cause ??= 'It has two fields of one name.';
    if (cause === undefined) rows.push({ stream, id, time: parseInt(id), fields });
    else {
      const shown = parts.map((part) => (isUtf8(part) ? String(part) : { base64: part.toString('base64') }));
      unreadable.push({ origin: `${stream}:${id}`, cause, text: JSON.stringify(shown) });
    }
  }
  return { rows, unreadable };
}
