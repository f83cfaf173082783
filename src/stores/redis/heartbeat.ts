// The heartbeat is a hash beside the head, which a release that knows none ignores.
import type { Heartbeat } from '../../contracts/heartbeat.ts';
import { script } from '../../io/redis/connection.ts';
import type { Namespace } from './namespace.ts';

// Both run on a server that is out of memory, and neither on a replica, whose record may be behind.
const PRELUDE = `
  local time = redis.call('TIME')
  local nowMs = time[1] * 1000 + math.floor(time[2] / 1000)
  local last = redis.call('HMGET', KEYS[1], 'holder', 'count', 'timeoutMs', 'timeMs')
  local holder, count = last[1] or '', tonumber(last[2] or 0)`;

/** KEYS[2] is the head. */
const READ = script(
  'frees',
  `${PRELUDE}
  local owner = redis.call('HGET', KEYS[2], 'owner') or '""'
  return { owner, holder, count, tonumber(last[3] or 0), nowMs - (last[4] or nowMs) }`,
);

/** Holder, timeout, what is expected as JSON. */
const WRITE = script(
  'frees',
  `${PRELUDE}
  local expected = cjson.decode(ARGV[3])
  if (expected.holder or holder) ~= holder or (expected.count or count) ~= count then return 0 end
  redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'count', count + 1, 'timeoutMs', ARGV[2], 'timeMs', nowMs)
  return 1`,
);

export function redisHeartbeat({ connection, prefix, headKey }: Namespace): Heartbeat {
  const key = `${prefix}heartbeat`;
  return {
    async read() {
      type Reply = [string, string, number, number, number];
      const [owner, holder, count, timeoutMs, ageMs] = await connection.run<Reply>(READ, [key, headKey], []);
      return { owner: JSON.parse(owner) as string, holder, count, timeoutMs, ageMs };
    },
    async write({ holder, timeoutMs }, expected) {
      return (
        (await connection.run(WRITE, [key], [holder, String(timeoutMs), JSON.stringify(expected)])) === 1
      );
    },
  };
}
