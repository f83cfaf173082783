import { script, type RedisConnection } from '../../io/redis/connection.ts';
import type { RawEntry, StreamReading } from './position.ts';

const BYTES_MAX = 2 ** 22;

/** One script, so that no trim comes between the counts and the entries. ARGV is the position's id and the limit. */
const READ = script(
  'reads',
  `
local stream, after, limit = KEYS[1], ARGV[1], tonumber(ARGV[2])
local kind = redis.call('TYPE', stream).ok
if kind ~= 'stream' then return { kind } end
local list, info = redis.call('XINFO', 'STREAM', stream), {}
for i = 1, #list, 2 do info[list[i]] = list[i + 1] end
local current = redis.call('XRANGE', stream, after, after)[1] or false

local entries, bytes, size = {}, 0, 8
local isEnd = after == info['last-generated-id']
while not isEnd and #entries < limit and bytes < ${BYTES_MAX} do
  local count = math.min(size, limit - #entries)
  local page = redis.call('XRANGE', stream, '(' .. after, '+', 'COUNT', count)
  for _, entry in ipairs(page) do
    entries[#entries + 1] = entry
    after = entry[1]
    for _, part in ipairs(entry[2]) do bytes = bytes + #part end
  end
  isEnd = #page < count or after == info['last-generated-id']
  size = math.min(size * 2, 256)
end
return {
  kind, info['entries-added'], info['length'], info['first-entry'] and info['first-entry'][1],
  info['last-generated-id'], info['max-deleted-entry-id'], current, entries, isEnd,
}`,
);

type Reply = [
  Buffer,
  number?,
  number?,
  (Buffer | null)?,
  Buffer?,
  Buffer?,
  (RawEntry | null)?,
  RawEntry[]?,
  (1 | null)?,
];

/** `type` is the key's. A key that is missing is seen as a stream to which nothing was ever added. */
export async function readStream(
  connection: RedisConnection,
  stream: string,
  after: string,
  limit: number,
): Promise<StreamReading & { type: string }> {
  const [
    type,
    added = 0,
    length = 0,
    firstId,
    lastId = '0-0',
    deletedId = '0-0',
    current,
    entries = [],
    isEnd,
  ] = await connection.run<Reply>(READ, [stream], [after, String(limit)], { bytes: true });
  return {
    type: String(type),
    added,
    length,
    firstId: firstId ? String(firstId) : null,
    lastId: String(lastId),
    deletedId: String(deletedId),
    current: current ?? undefined,
    entries,
    isEnd: isEnd !== null,
  };
}
