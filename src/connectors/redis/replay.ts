// Reads again the entries of a stream that were read up to a position.
import { refuse } from '../../base/errors.ts';
import type { RedisConnection } from '../../io/redis/connection.ts';
import { compareIds, type Position, printOf, type RawEntry, START } from './position.ts';
import { readStream } from './read-stream.ts';

/** Throws unless the first and the last of them are there. One that is missing between them shows in their count. */
export async function checkEnds(connection: RedisConnection, stream: string, end: Position): Promise<void> {
  if (end.first === undefined && end.print === undefined) return;
  const gone = (cause: string): never =>
    refuse('INPUT_GONE', `the stream ${JSON.stringify(stream)} at ${connection.address.shown} ${cause}.`);
  const { type, current } = await readStream(connection, stream, end.id, 0);
  if (type !== 'stream') gone('has been deleted');
  if (current && printOf(current) !== end.print) gone(`has been made again, with another entry ${end.id}`);
  const isFirstThere = !end.first || (await readStream(connection, stream, end.first, 0)).current;
  if (!isFirstThere || !current) {
    gone(`has been trimmed or made again, and no longer has the entry ${isFirstThere ? end.id : end.first}`);
  }
}

/** The next of them after the id `after`, or the first. */
export async function entriesUpTo(
  connection: RedisConnection,
  stream: string,
  end: Position,
  after: string | undefined,
  limit: number,
): Promise<RawEntry[]> {
  if (end.print === undefined || after === end.id) return [];
  const { current, entries } = await readStream(connection, stream, after ?? end.first ?? START.id, limit);
  const all = after === undefined && current ? [current, ...entries].slice(0, limit) : [...entries];
  const beyond = all.findIndex(([id]) => compareIds(String(id), end.id) > 0);
  return beyond < 0 ? all : all.slice(0, beyond);
}
